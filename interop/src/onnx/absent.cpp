#include "base/report.h"
#include "candor/onnx.h"

namespace candor {

constexpr detail::OptionalPart onnx_part{"CANDOR_ONNX", "libonnx-dev and libprotobuf-dev"};

Model load_onnx(const std::string& /*path*/, const OnnxOptions& /*options*/, Location where) {
  detail::reject_absent("load_onnx", onnx_part, where);
}

void export_onnx(const Model& /*model*/, const std::string& /*path*/, Location where) {
  detail::reject_absent("export_onnx", onnx_part, where);
}

}  // namespace candor
