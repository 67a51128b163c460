#include "random/stream.h"

#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

#include "candor/random.h"

namespace candor {
namespace {

constinit std::mutex global_mutex;
constinit detail::RandomKey global_stream{0, 0};
constinit std::atomic<std::uint64_t> global_era = 0;
constinit thread_local detail::RandomKey* scoped_stream = nullptr;

}  // namespace

void set_seed(std::uint64_t seed) {
  const std::scoped_lock lock(global_mutex);
  global_stream = {seed, 0};
  ++global_era;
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

std::uint64_t SeedSequence::next() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t now = global_era;
  if (std::exchange(era_, now) != now) next_ = {own_ ? *own_ : next_seed(), 0};
  return derive_seed(next_.seed, next_.draw++);
}

Tensor key_tensor(RandomKey key) { return {std::bit_cast<std::array<std::int32_t, 4>>(key), {4}}; }

RandomScope::RandomScope(std::uint64_t seed)
    : next_{seed, 0}, outer_(std::exchange(scoped_stream, &next_)) {}

RandomScope::~RandomScope() { scoped_stream = outer_; }

}  // namespace detail
}  // namespace candor
