#pragma once

#include <cstdint>
#include <string_view>

#include "candor/csv.h"

namespace candor::detail {

constexpr std::string_view usual_delimiters = ",;\t|";

struct CsvLayout {
  char delimiter = ',';
  std::int64_t header_line = 0;  ///< 0 if there is none.
  bool header_is_guess = false;  ///< No option, and no name of a column, confirms it.
};

/// Works out what `options` leave open from `head`, the start of a file.
CsvLayout find_layout(std::string_view head, const CsvOptions& options);

}  // namespace candor::detail
