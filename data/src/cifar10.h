#pragma once

#include <cstdint>
#include <span>

#include "candor/dataset.h"
#include "input_file.h"

namespace candor::detail {

/// The images and labels of files that should each hold this many records.
Batch read_cifar10_files(std::span<InputFile> files, std::int64_t records_in_each);

}  // namespace candor::detail
