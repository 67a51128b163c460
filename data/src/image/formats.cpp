#include "image/formats.h"

#include <array>

#include "base/report.h"
#include "file_format.h"

namespace candor::detail {
namespace {

struct PictureMark {
  std::string_view format;
  std::string_view mark;
  std::size_t offset = 0;
  bool is_read = true;
};

constexpr auto picture_marks = std::to_array<PictureMark>({
    {"PNG", "\x89PN"},
    {"JPEG", "\xFF\xD8\xFF"},
    {"GIF", "GIF8"},
    {"WebP", "WEBP", 8},
    {"TIFF", "II*"},
    {"TIFF", {"MM\0*", 4}},
    {"BMP", "BM"},
    {"DICOM", "DICM", 128, false},
    {"BigTIFF", {"II+\0", 4}, 0, false},
    {"AVIF", "ftypavi", 4, false},
    {"HEIC", "ftyphe", 4, false},
    {"HEIF", "ftypmif1", 4, false},
    {"JPEG 2000", "jP  ", 4, false},
    {"JPEG XL", "JXL ", 4, false},
    {"JPEG XL", "\xFF\x0A", 0, false},
    {"OpenEXR", "v/1\x01", 0, false},
    {"Photoshop", "8BPS", 0, false},
    {"PGM", "P5\n", 0, false},
    {"PPM", "P6\n", 0, false},
    {"SVG", "<svg", 0, false},
});

}  // namespace

bool EncodedImage::has(std::string_view mark, std::size_t offset) const {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return offset <= all.size() && all.substr(offset).starts_with(mark);
}

void EncodedImage::check_size(std::int64_t height, std::int64_t width) const {
  check_image_size(fmt::format("'{}'", file.path()), height, width);
}

void EncodedImage::refuse(std::string_view kind) const {
  fail({.code = "file-format",
        .message = fmt::format("'{}' is {}, which Candor does not read", file.path(), kind),
        .fix = "convert it to PNG, or save its values with NumPy and read them with load_npy"});
}

std::string_view picture_format(const EncodedImage& head) {
  if (head.bytes.empty()) head.file.reject("is empty");
  for (const auto& [format, mark, offset, is_read] : picture_marks) {
    if (!head.has(mark, offset)) continue;
    if (!is_read) head.refuse(fmt::format("a picture in the format {}", format));
    return format;
  }
  refuse_other_format(head.file.path(), FileFormat::image);
  head.file.reject("is neither a PNG, a JPEG, a BMP, a GIF, a WebP nor a TIFF");
}

DecodedImage decode_picture(const EncodedImage& image) {
  const std::string_view format = picture_format(image);
  if (format == "PNG") return decode_png(image);
  return format == "JPEG" ? decode_jpeg(image) : decode_with_leptonica(image, format);
}

}  // namespace candor::detail
