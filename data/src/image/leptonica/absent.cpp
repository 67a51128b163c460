#include "base/report.h"
#include "image/codecs.h"

namespace candor::detail {

DecodedImage decode_with_leptonica(const EncodedImage& image, std::string_view format) {
  fail({.code = "not-in-build",
        .message =
            fmt::format("'{}' is a {}, which needs Leptonica, and Candor was built without it",
                        image.file.path(), format),
        .fix = "install libleptonica-dev and configure with -DCANDOR_LEPTONICA=ON, or convert the "
               "picture to PNG"});
}

}  // namespace candor::detail
