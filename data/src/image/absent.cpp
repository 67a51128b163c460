#include "base/report.h"
#include "image/codecs.h"

namespace candor {

constexpr detail::OptionalPart images_part{"CANDOR_IMAGES",
                                           "libpng-dev, libjpeg-dev and libexif-dev"};

Tensor load_image(const std::string& /*path*/, const ImageOptions& /*options*/, Location where) {
  detail::reject_absent("load_image", images_part, where);
}

void save_png(const std::string& /*path*/, const Tensor& /*image*/, Location where) {
  detail::reject_absent("save_png", images_part, where);
}

ImageFolder load_image_folder(const std::string& /*folder*/, const ImageFolderOptions& /*options*/,
                              Location where) {
  detail::reject_absent("load_image_folder", images_part, where);
}

std::string detail::encode_png(const Tensor& /*image*/) {
  reject_absent("writing a PNG", images_part);
}

}  // namespace candor
