#include "random/stream.h"

#include <bit>
#include <mutex>
#include <utility>

#include "candor/random.h"

namespace candor {
namespace {

constinit std::mutex global_mutex;
constinit detail::RandomKey global_stream{0, 0};
constinit thread_local detail::RandomKey* scoped_stream = nullptr;

}  // namespace

void set_seed(std::uint64_t seed) {
  const std::scoped_lock lock(global_mutex);
  global_stream = {seed, 0};
}

namespace detail {

RandomKey next_random_key() {
  if (scoped_stream != nullptr) return {scoped_stream->seed, scoped_stream->draw++};
  const std::scoped_lock lock(global_mutex);
  return {global_stream.seed, global_stream.draw++};
}

std::uint64_t next_seed() {
  const RandomKey key = next_random_key();
  return derive_seed(key.seed, key.draw);
}

Tensor key_tensor(RandomKey key) { return {std::bit_cast<std::array<std::int32_t, 4>>(key), {4}}; }

RandomScope::RandomScope(std::uint64_t seed)
    : next_{seed, 0}, outer_(std::exchange(scoped_stream, &next_)) {}

RandomScope::~RandomScope() { scoped_stream = outer_; }

}  // namespace detail
}  // namespace candor
