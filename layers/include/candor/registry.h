#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "candor/layer.h"

namespace candor {

namespace detail {
using ModuleMaker = std::function<std::shared_ptr<ModuleBase>(const Config&)>;
void register_module(const std::type_info& type, const std::string& name, const ModuleMaker& make,
                     Location where);
}  // namespace detail

/// Lets load_model make a module of your own. If it has a constructor from a Config, that is given
/// what the module passed to set_config; otherwise it is default-constructed. Files know it by its
/// class's name, without namespaces; after renaming the class, pass the `old_name` too.
template <IsModule M>
void register_module(const std::string& old_name = {}, Location where = Location::current()) {
  static_assert(
      std::is_constructible_v<M, const Config&> || std::is_default_constructible_v<M>,
      "to be loaded, a Module needs a constructor that takes a Config, or one that takes nothing");
  detail::register_module(
      typeid(M), old_name,
      []([[maybe_unused]] const Config& config) {
        if constexpr (std::is_constructible_v<M, const Config&>) {
          return std::make_shared<M>(config);
        } else {
          return std::make_shared<M>();
        }
      },
      where);
}

}  // namespace candor
