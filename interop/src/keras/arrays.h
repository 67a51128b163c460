#pragma once

// The HDF5 file in a Keras archive. Each group, such as "layers/dense", has arrays in "vars/0",
// "vars/1" and so on. `path` is the archive's, for messages.

#include <string>
#include <vector>

#include "candor/tensor.h"

namespace candor::detail {

/// The arrays of each group, as float32 or int32; none for a group that is absent.
std::vector<std::vector<Tensor>> read_keras_arrays(const std::string& bytes,
                                                   const std::vector<std::string>& groups,
                                                   const std::string& path);

struct KerasGroup {
  std::string name;
  std::vector<Tensor> arrays;
};

std::string encode_keras_arrays(const std::vector<KerasGroup>& groups, const std::string& path);

}  // namespace candor::detail
