#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "candor/random.h"
#include "random/philox.h"

namespace candor::detail {

/// Takes the next draw from the innermost RandomScope, or else from the stream of set_seed.
RandomKey next_random_key();

/// A seed for an object that keeps a stream of its own.
std::uint64_t next_seed();

/// The seeds for each use of an object that draws again and again, such as a shuffle. They follow
/// from its own seed, or else from the thread's stream, and start over after set_seed.
class SeedSequence {
 public:
  explicit SeedSequence(Seed own) : own_(own) {}
  std::uint64_t next();

 private:
  std::mutex mutex_;
  Seed own_;
  std::optional<std::uint64_t> era_;  ///< Which call of set_seed `next_` dates from.
  RandomKey next_{};
};

/// The key as a plan input, so that a new draw never needs a new plan.
Tensor key_tensor(RandomKey key);

/// Gives the thread's draws a stream of their own, so that they do not depend on other threads'.
class RandomScope {
 public:
  explicit RandomScope(std::uint64_t seed);
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;
  ~RandomScope();

 private:
  RandomKey next_;
  RandomKey* outer_;
};

}  // namespace candor::detail
