#pragma once

#include <cstdint>
#include <string>

#include "candor/shape.h"
#include "input_file.h"

namespace candor::detail {

struct NpyHeader {
  std::string descr;  ///< A byte order, a kind and a size, as in "<f4".
  bool fortran_order = false;
  Shape shape;
  std::uint64_t bytes = 0;  ///< From the start of the file to the first value.
};

NpyHeader read_npy_header(InputFile& file);

}  // namespace candor::detail
