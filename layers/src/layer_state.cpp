#include "layer_state.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <ranges>
#include <unordered_set>

#include "base/platform.h"
#include "base/report.h"

namespace candor::detail {
namespace {

/// "UpSampling2D" gives "up_sampling2d", and "LeakyReLU" gives "leaky_relu".
std::string snake_case(std::string_view name) {
  const auto at = [&](std::size_t i) {
    return i < name.size() ? static_cast<unsigned char>(name[i]) : 0;
  };
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(at(i)) != 0 && std::islower(at(i + 1)) != 0) result += '_';
    result += static_cast<char>(std::tolower(at(i)));
  }
  return result;
}

}  // namespace

std::string class_name_of(const std::type_info& type) {
  std::string name = platform::name_of(type);
  name.resize(std::min(name.size(), name.find('<')));
  return name.substr(name.find_last_of(':') + 1);
}

void LayerState::identify(std::string class_name, const std::string& name, Location made_at) {
  kind = std::move(class_name);
  named = !name.empty();
  origin->name = named ? name : snake_case(kind);
  origin->made_at = made_at;
}

void LayerState::adopt(LayerState& child, const std::string& name) {
  if (is_inside(child)) {
    fail({.code = "invalid-model",
          .message = fmt::format("{} cannot be put inside itself", describe(*child.origin)),
          .fix = "make a new model that holds it"});
  }
  const auto is_this = [this](const auto& parent) { return parent.lock().get() == this; };
  if (std::ranges::any_of(child.parents, is_this)) return;

  // A layer that is shared between models keeps the name that the first one gave it.
  if (child.origin->parent == nullptr) {
    std::string unique = name.empty() ? child.origin->name : name;
    if (child_names.contains(unique) && (child.named || !name.empty())) {
      fail({.code = "duplicate-name",
            .message = fmt::format("two layers of one model are named '{}'", unique),
            .fix = "give each its own name, or leave the names out"});
    }
    while (child_names.contains(unique)) {
      unique = fmt::format("{}_{}", child.origin->name, ++child_names[child.origin->name]);
    }
    child.origin->name = unique;
    child.origin->parent = origin;
  }
  child_names.emplace(child.origin->name, 0);
  std::erase_if(child.parents, [](const auto& parent) { return parent.expired(); });
  child.parents.push_back(weak_from_this());
  children.push_back(child.shared_from_this());
}

void LayerState::disown_last() {
  LayerState& child = *children.back();
  child_names.erase(child.origin->name);
  for (auto& [name, last_number] : child_names) last_number = 0;
  if (child.origin->parent == origin) child.origin->parent = nullptr;
  child.parents.pop_back();
  children.pop_back();
}

void LayerState::for_each_layer(const std::function<void(LayerState&)>& visit) {
  std::unordered_set<const LayerState*> shared;  // Only these can be reached twice.
  std::vector<LayerState*> waiting{this};
  while (!waiting.empty()) {
    LayerState& layer = *waiting.back();
    waiting.pop_back();
    if (layer.parents.size() > 1 && !shared.insert(&layer).second) continue;
    visit(layer);
    for (const auto& child : std::views::reverse(layer.children)) waiting.push_back(child.get());
  }
}

bool LayerState::is_inside(const LayerState& outer) const {
  return this == &outer || std::ranges::any_of(parents, [&](const auto& link) {
           const std::shared_ptr<LayerState> parent = link.lock();
           return parent != nullptr && parent->is_inside(outer);
         });
}

LayerState& LayerAccess::state(const LayerBase& layer) {
  if (layer.state_ == nullptr) {
    fail({.code = "moved-from",
          .message = "this layer has been moved into another object",
          .fix = "use the Model or Layer that it was moved into"});
  }
  return *layer.state_;
}

LayerState& identified(const ModuleBase& module, Location where) {
  LayerState& state = LayerAccess::state(module);
  if (state.kind.empty()) state.identify(class_name_of(typeid(module)), {}, where);
  return state;
}

}  // namespace candor::detail
