#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "candor/module.h"

namespace candor {

template <class T>
concept IsModule = std::is_base_of_v<ModuleBase, std::remove_cvref_t<T>>;

/// A cheap handle to a layer of any kind. Copies share its weights.
class Layer : public LayerBase {
 public:
  /// Takes over one of your own modules.
  template <IsModule M>
  Layer(M&& module, Location where = Location::current())
      : Layer(share(std::forward<M>(module)), where) {}

  /// Shares a module that you keep a pointer to.
  explicit Layer(std::shared_ptr<ModuleBase> module, Location where = Location::current());

  /// Builds on the first use, and then computes. One tensor goes in and comes out as itself;
  /// several go in braces.
  Tensors operator()(const Tensors& inputs, const Context& ctx,
                     Location where = Location::current()) const;

  /// For a functional graph, or a layer that is the same in training and inference.
  Tensors operator()(const Tensors& inputs, Location where = Location::current()) const;

 private:
  friend struct detail::LayerAccess;

  template <class M>
  static std::shared_ptr<ModuleBase> share(M&& module) {
    static_assert(
        !std::is_lvalue_reference_v<M>,
        "a Module cannot be copied: pass a temporary, std::move(module), or a shared_ptr");
    if constexpr (!std::is_lvalue_reference_v<M>)
      return std::make_shared<M>(std::forward<M>(module));
  }

  std::shared_ptr<ModuleBase> module_;
};

struct InputOptions {
  DType dtype = DType::float32;
  std::string name{};
};

/// A tensor with a shape and no data, from which a functional or Sequential model starts.
class Input : public Tensor {
 public:
  /// `shape` is one example's. The batch axis is added in front.
  explicit Input(const Shape& shape, const InputOptions& options = {},
                 Location where = Location::current());

  template <class... Arguments>
  Tensor operator()(const Arguments&... /*arguments*/) const {
    static_assert(decoy::never<void(Arguments...)>,
                  "an Input is a tensor, not a layer: pass it to a layer, as in Dense(10)(input)");
    return {};
  }
};

/// The options of a layer that has no others.
struct LayerOptions {
  std::string name{};  ///< By default the kind and a number, as in "flatten_1".
};

}  // namespace candor
