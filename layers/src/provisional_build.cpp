#include "provisional_build.h"

namespace candor::detail {

ProvisionalBuild::ProvisionalBuild(const LayerBase& model) {
  LayerAccess::state(model).for_each_layer([this](LayerState& layer) {
    if (!layer.built && layer.output_shapes.empty()) unbuilt_.push_back(layer.shared_from_this());
  });
}

ProvisionalBuild::~ProvisionalBuild() {
  for (const std::shared_ptr<LayerState>& layer : unbuilt_) {
    layer->output_shapes.clear();
    if (!layer->built_in) continue;
    layer->weights.clear();
    layer->built = false;
  }
}

}  // namespace candor::detail
