#include "base/report.h"
#include "image/codecs.h"

namespace candor {
namespace {

[[noreturn]] void reject_without_images(const char* call, Location where = {}) {
  const detail::OpScope scope(call, where);
  detail::reject_absent(call, "CANDOR_IMAGES", "libpng-dev, libjpeg-dev and libexif-dev");
}

}  // namespace

Tensor load_image(const std::string& /*path*/, const ImageOptions& /*options*/, Location where) {
  reject_without_images("load_image", where);
}

void save_png(const std::string& /*path*/, const Tensor& /*image*/, Location where) {
  reject_without_images("save_png", where);
}

ImageFolder load_image_folder(const std::string& /*folder*/, const ImageFolderOptions& /*options*/,
                              Location where) {
  reject_without_images("load_image_folder", where);
}

std::string detail::encode_png(const Tensor& /*image*/) { reject_without_images("writing a PNG"); }

}  // namespace candor
