#pragma once

#include <functional>
#include <string>
#include <vector>

#include "candor/dataset.h"
#include "candor/ops/nn.h"

// An image is uint8 (height, width, channels), of up to 2^27 pixels.

namespace candor {

enum class ColorMode {
  grayscale,  ///< One channel, by the weights of ITU-R 601.
  rgb,        ///< Alpha is dropped.
  rgba,       ///< An image with no alpha is opaque.
};

struct ImageOptions {
  ColorMode color_mode = ColorMode::rgb;
  Size2D image_size =
      0;  ///< Stretches to this size, with an antialiased bilinear filter, unless 0.
};

/// Reads a PNG or a JPEG, whatever its name ends with.
Tensor load_image(const std::string& path, const ImageOptions& options = {},
                  Location where = Location::current());

/// Writes all of the file or none of it. `image` is uint8, with 1 to 4 channels or no channel axis.
void save_png(const std::string& path, const Tensor& image, Location where = Location::current());

struct ImageFolderOptions {
  ColorMode color_mode = ColorMode::rgb;
  Size2D image_size = 0;  ///< With 0, every image must have the size of the first.
  /// Those of another folder, to number this one's classes alike. Any other class is an error.
  std::vector<std::string> class_names{};
};

/// Labelled images that stay on disk until they are asked for:
///
///     Dataset batches = Dataset(folder.index).shuffle().batch(32).map(folder.decode);
///     Batch all = folder.decode(folder.index);
struct ImageFolder {
  std::vector<std::string> class_names;  ///< Sorted, unless they were given.
  std::vector<std::string> files;        ///< By class, and then sorted.
  /// A row for each image: its position in `files` as `x`, and its int32 label as `y`.
  Batch index;
  /// Given a row or some rows of `index`, puts their images in `x`. It decodes them in parallel.
  std::function<Batch(const Batch&)> decode;
};

/// Lists a folder that has a subfolder for each class, with .png, .jpg or .jpeg files at any depth.
/// Other files, and hidden ones, are passed over.
ImageFolder load_image_folder(const std::string& folder, const ImageFolderOptions& options = {},
                              Location where = Location::current());

}  // namespace candor
