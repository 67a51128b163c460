#pragma once

#include <string>

#include "candor/record.h"

namespace candor {

/// The tensors of a safetensors file, by name. Floating-point values of 16 to 64 bits become
/// float32, unsigned bytes uint8, and other integers int32.
Record<Tensor> load_safetensors(const std::string& path, Location where = Location::current());

/// Writes all of the file or none of it, with a checksum that load_safetensors verifies.
void save_safetensors(const std::string& path, const Record<Tensor>& tensors,
                      Location where = Location::current());

}  // namespace candor
