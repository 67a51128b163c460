#include "base/report.h"
#include "imported/graph.h"

namespace candor::detail::imported {

Layer remake_layer(const Config& /*config*/) {
  fail({.code = "not-in-build",
        .message = "the model was imported from ONNX, and this minimal build of Candor lacks the "
                   "layers for that",
        .fix = "configure with -DCANDOR_IMPORTED_LAYERS=ON, which needs no library"});
}

}  // namespace candor::detail::imported
