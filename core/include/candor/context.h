#pragma once

#include <cstdint>

#include "candor/location.h"

namespace candor {

namespace detail {
struct ContextAccess;
}

/// What a layer needs to know about the call beyond its inputs. Pass it on to every layer you call.
class Context {
 public:
  /// Inference.
  Context() = default;

  [[nodiscard]] Context with_training(bool training) const {
    Context copy = *this;
    copy.mode_ = training ? Mode::training : Mode::inference;
    return copy;
  }

  /// An error in a layer that was called with no Context.
  bool training(Location where = Location::current()) const;

 private:
  friend struct detail::ContextAccess;
  enum class Mode : std::uint8_t { omitted, unstated, inference, training };
  Mode mode_ = Mode::unstated;
};

}  // namespace candor
