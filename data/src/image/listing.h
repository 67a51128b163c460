#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace candor::detail {

struct ImageListing {
  std::vector<std::string> class_names;
  std::vector<std::string> files;
  std::vector<std::int32_t> labels;
};

/// The images in each subfolder, of which there is at least one. `class_names` may be empty.
ImageListing list_images(const std::string& folder, const std::vector<std::string>& class_names);

}  // namespace candor::detail
