#include <algorithm>
#include <vector>

#include "allocation_failure.h"
#include "base/atomic_file.h"
#include "base/report.h"
#include "candor/images.h"
#include "candor/ops.h"
#include "image/codecs.h"
#include "image/formats.h"
#include "image/orientation.h"
#include "image/pixels.h"
#include "ops/window.h"
#include "runtime/tensor_data.h"

namespace candor {

using namespace detail;

namespace {

constexpr std::size_t most_image_bytes = std::size_t{1} << 30;

/// Appends up to `count` bytes, and returns whether there were that many.
bool read_more(InputFile& file, std::vector<std::uint8_t>& bytes, std::size_t count) {
  const std::size_t done = bytes.size();
  bytes.resize(done + count);
  bytes.resize(done + file.read_some(std::span(bytes).subspan(done)));
  return bytes.size() == done + count;
}

/// Labels, and the 12 bits of a scanner, are often kept in 16.
void warn_of_lost_depth(const EncodedImage& image, const Tensor& pixels) {
  const int levels = std::ranges::max(values_of<std::uint8_t>(pixels)) + 1;
  if (levels > 17) return;
  const Tensor raw = decode_picture({image.bytes, image.file, true, false}).pixels;
  const std::int32_t largest = std::ranges::max(values_of<std::int32_t>(raw));
  if (largest == 0) return;
  warn({.code = "image-depth",
        .message = fmt::format("'{}' has 16-bit values up to {}, which 8 bits leave with {}",
                               image.file.path(), largest, count_of(levels, "level")),
        .fix = "set .color_mode = ColorMode::raw, for the values themselves as int32"});
}

Tensor decode_image_file(const std::string& path, const ImageOptions& options) {
  InputFile file(path);
  std::vector<std::uint8_t> bytes;
  const bool is_raw = options.color_mode == ColorMode::raw;
  const auto encoded = [&] { return EncodedImage{bytes, file, is_raw, options.apply_gamma}; };
  read_more(file, bytes, picture_head_bytes);
  picture_format(encoded());  // Another kind of file is not read to its end.
  while (read_more(file, bytes, 1 << 16)) {
    if (bytes.size() > most_image_bytes) file.reject("is longer than the limit of 1 GiB");
  }
  const DecodedImage image = decode_picture(encoded());
  if (image.has_16_bits && !is_raw) warn_of_lost_depth(encoded(), image.pixels);
  const Tensor pixels = is_raw ? image.pixels : convert_colors(image.pixels, options.color_mode);
  return options.apply_exif_orientation ? turn_upright(pixels, image.exif) : pixels;
}

}  // namespace

void detail::check_image_size(const std::string& subject, std::int64_t height, std::int64_t width) {
  if (height <= most_pixels / std::max<std::int64_t>(width, 1)) return;
  fail({.code = "image-too-large",
        .message = fmt::format("{} is {}x{}, which is beyond the limit of 2^27 pixels", subject,
                               height, width),
        .fix = "use a smaller image, or cut it into tiles"});
}

Tensor load_image(const std::string& path, const ImageOptions& options, Location where) try {
  const OpScope scope("load_image", where);
  const bool resizes = options.image_size != 0;
  if (resizes) {
    require_size("image_size", options.image_size);
    check_image_size("image_size", options.image_size.height, options.image_size.width);
  }
  Tensor image = decode_image_file(path, options);
  if (!resizes) return image;
  const Interpolation usual =
      options.color_mode == ColorMode::raw ? Interpolation::nearest : Interpolation::bilinear;
  return resize_pixels(image, options.image_size, options.interpolation.value_or(usual),
                       options.antialias);
} catch (const std::bad_alloc&) {
  reject_allocation("load_image", where);
}

void save_png(const std::string& path, const Tensor& image, Location where) {
  const OpScope scope("save_png", where);
  if (image.dtype() != DType::uint8) {
    fail({.code = "dtype-mismatch",
          .message = fmt::format("an image to save must be uint8, but is {}", image.dtype()),
          .fix = "scale it to 0..255, and then cast(image, DType::uint8)"});
  }
  const Tensor pixels = image.rank() == 2 ? expand_dims(image, 2) : image;
  const Shape& shape = pixels.shape();
  if (shape.rank() != 3 || shape[2] > 4 || shape.elements() == 0) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("an image is (height, width, 1 to 4 channels), but this is {}",
                                 image.shape()),
          .fix = "save one image at a time, with its channels last"});
  }
  check_image_size("the image", shape[0], shape[1]);
  write_atomically(path, encode_png(pixels));
}

}  // namespace candor
