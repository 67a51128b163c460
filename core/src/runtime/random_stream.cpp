#include "runtime/random_stream.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

#include "base/report.h"
#include "candor/random.h"
#include "graph/node.h"
#include "runtime/replica.h"
#include "runtime/step.h"

namespace candor {
namespace {

std::mutex& stream_mutex() {
  static std::mutex& mutex = *new std::mutex;
  return mutex;
}

constinit detail::RandomKey global_stream{0, 0};
constinit std::atomic<std::uint64_t> global_era = 0;

/// Null unless the thread draws for one of several replicas.
detail::ReplicaDraws* replica_draws() {
  const bool shared = detail::thread_state.stream == nullptr && detail::replica_count() > 1;
  return shared ? detail::thread_state.replica->draws : nullptr;
}

detail::RandomKey advance_stream(detail::RandomKey& stream) { return {stream.seed, stream.draw++}; }

detail::RandomKey advance_global_stream() {
  const std::scoped_lock lock(stream_mutex());
  return advance_stream(global_stream);
}

detail::RandomKey next_random_key() {
  if (detail::thread_state.stream != nullptr) {
    return advance_stream(detail::thread_state.stream->next);
  }
  detail::ReplicaDraws* draws = replica_draws();
  if (draws == nullptr) return advance_global_stream();
  if (draws->own) return advance_stream(*draws->own);
  return draws->next(&global_stream, advance_global_stream);
}

std::int64_t first_element(const Shape& shape, detail::DrawFor use) {
  const detail::ReplicaDraws* draws = replica_draws();
  if (draws == nullptr || draws->own || use == detail::DrawFor::weights ||
      detail::has_open_size(shape)) {
    return 0;
  }
  const std::optional<detail::Shard>& shard = detail::thread_state.replica->shard;
  if (shard && shard->rows > 0 && shape.rank() > 0 && shape[0] % shard->rows == 0) {
    return shard->first_row * (shape.elements() / shard->rows);
  }
  // With no rows to go by, the replicas at least draw apart.
  constexpr std::int64_t far_apart = std::int64_t{1} << 40;
  return !shard || use == detail::DrawFor::examples ? detail::thread_state.replica->id * far_apart
                                                    : 0;
}

/// A layer of ours draws only in training, but an op knows no mode. Plain draws are left alone, as
/// a model may well sample.
void check_mode_of_draw(const Shape& shape) {
  const detail::Site& site = detail::thread_state.site;
  if (!site.written_by_user || site.op == nullptr || !detail::Step::current().is_inferring() ||
      detail::has_open_size(shape)) {
    return;
  }
  constexpr std::array samplers{"random_uniform", "random_normal", "random_integers"};
  const std::string_view op = site.op;
  const bool drops = op == "dropout" || op == "attention";
  if (!drops && (!op.starts_with("random_") || std::ranges::count(samplers, op) > 0)) return;
  detail::warn(
      {.code = "random-inference",
       .message = fmt::format("{} {} in inference too, so no two predictions agree", op,
                              drops ? "drops values" : "changes the images"),
       .facts = {"an op does not know the mode, as a layer does"},
       .fix = "use the layer, or draw only if ctx.training(); for Monte Carlo samples, call the "
              "layer with ctx.with_training(true)"});
}

}  // namespace

void set_seed(std::uint64_t seed, Location where) {
  if (detail::thread_state.stream != nullptr) {
    *detail::thread_state.stream = {.next = {seed, 0}, .is_reseeded = true};
    return;
  }
  if (detail::ReplicaDraws* draws = replica_draws()) {
    draws->own = {seed, 0};
    draws->seeded_at = where;
    return;
  }
  detail::set_stream_position({seed, 0});
  ++global_era;
}

namespace detail {

RandomKey stream_position() {
  const std::scoped_lock lock(stream_mutex());
  return global_stream;
}

void set_stream_position(RandomKey position) {
  const std::scoped_lock lock(stream_mutex());
  global_stream = position;
}

std::uint64_t next_seed() {
  const RandomKey key = next_random_key();
  return derive_seed(key.seed, key.draw);
}

RandomKey SeedSequence::advance() {
  if (detail::thread_state.stream != nullptr && detail::thread_state.stream->is_reseeded) {
    const auto [own, is_new] = detail::thread_state.stream->sequences.try_emplace(this);
    if (is_new) own->second = {own_ ? *own_ : next_seed(), 0};
    return advance_stream(own->second);
  }
  const ReplicaScope for_all(nullptr);
  const std::scoped_lock lock(mutex_);
  const std::uint64_t now = global_era;
  if (std::exchange(era_, now) != now) next_ = {own_ ? *own_ : next_seed(), 0};
  return advance_stream(next_);
}

std::uint64_t SeedSequence::next() {
  ReplicaDraws* draws = replica_draws();
  const RandomKey key =
      draws != nullptr ? draws->next(this, [this] { return advance(); }) : advance();
  return derive_seed(key.seed, key.draw);
}

std::optional<RandomKey> SeedSequence::position() {
  const std::scoped_lock lock(mutex_);
  return era_ == global_era.load() ? std::optional(next_) : std::nullopt;
}

void SeedSequence::seek(std::optional<RandomKey> position) {
  const std::scoped_lock lock(mutex_);
  era_ = position ? std::optional(global_era.load()) : std::nullopt;
  next_ = position.value_or(RandomKey{});
}

Tensor draw_input(const Shape& shape, Seed seed, DrawFor use) {
  check_mode_of_draw(shape);
  // No stream gets this far, so a draw with its own seed never repeats one of set_seed's.
  constexpr std::uint64_t seeded_draw = std::uint64_t{1} << 63;
  const DrawInput input{seed ? RandomKey{*seed, seeded_draw} : next_random_key(),
                        first_element(shape, use)};
  return {std::bit_cast<std::array<std::int32_t, 6>>(input), {6}};
}

RandomScope::RandomScope(std::uint64_t seed)
    : stream_{.next = {seed, 0}}, outer_(std::exchange(detail::thread_state.stream, &stream_)) {}

RandomScope::~RandomScope() { detail::thread_state.stream = outer_; }

}  // namespace detail
}  // namespace candor
