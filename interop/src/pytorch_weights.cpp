#include "pytorch_weights.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "candor/ops/array.h"
#include "diagnostics/report.h"
#include "storage/mismatches.h"

namespace candor::detail {
namespace {

struct WeightName {
  std::string_view name;
  std::string_view in_pytorch;
};

constexpr auto weight_names = std::to_array<WeightName>({
    {"kernel", "weight"},
    {"bias", "bias"},
    {"gamma", "weight"},
    {"beta", "bias"},
    {"moving_mean", "running_mean"},
    {"moving_variance", "running_var"},
});

/// "block/bn1/gamma" gives "block.bn1.weight".
std::string pytorch_name_of(const Variable& weight) {
  std::string layer = weight.path();
  layer.resize(layer.size() - weight.name().size());
  std::ranges::replace(layer, '/', '.');
  return layer.append(find_by_name("weight", weight.name(), weight_names).in_pytorch);
}

/// PyTorch's kernels are (out, in) and (out, in, height, width).
Tensor in_keras_layout(const Tensor& tensor) {
  if (tensor.rank() == 4) return transpose(tensor, {2, 3, 1, 0});
  return tensor.rank() == 2 ? transpose(tensor) : tensor;
}

}  // namespace

void set_pytorch_weights(const Model& model, const Record<Tensor>& tensors,
                         const PyTorchWeightsOptions& options) {
  std::vector<Tensor> values;
  std::set<std::string> wanted;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  for (const Variable& weight : model.variables()) {
    const std::string name = pytorch_name_of(weight);
    wanted.insert(name);
    if (!tensors.contains(name)) {
      missing.push_back(name);
      continue;
    }
    const Tensor& value = values.emplace_back(in_keras_layout(tensors[name]));
    if (value.shape() == weight.shape()) continue;
    misshapen.push_back(
        fmt::format("{} gives {} where the model has {}", name, value.shape(), weight.shape()));
  }

  std::vector<std::string> extra = tensors.keys();
  std::erase_if(extra, [&](const std::string& name) {
    return wanted.contains(name) || name.ends_with(".num_batches_tracked") ||
           name.starts_with(options.left_out + ".");
  });

  std::vector<std::string> facts = Mismatches{missing, extra, misshapen}.facts();
  if (!facts.empty()) {
    fail({.code = "weight-mismatch",
          .message = fmt::format("the weights in '{}' do not fit the model", options.source),
          .facts = std::move(facts),
          .fix = "use weights that were made for this network; for other classes, set "
                 ".include_top = false and add a Dense of your own"});
  }
  model.set_weights(values);
}

}  // namespace candor::detail
