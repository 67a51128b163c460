#include "checks/replicas.h"
#include "config_values.h"
#include "diagnostics/report.h"
#include "fit_loop.h"
#include "layer_state.h"
#include "variable_state.h"

// The state of a call of fit, in a file and back.

namespace candor::detail {
namespace {

Config position_config(const std::optional<RandomKey>& position) {
  return position
             ? Config::list(std::array{bits_config(position->seed), bits_config(position->draw)})
             : Config();
}

std::optional<RandomKey> position_from(const Config& config) {
  if (!config.defined()) return std::nullopt;
  return RandomKey{bits_from(config.item(0)).value_or(0), bits_from(config.item(1)).value_or(0)};
}

std::string callback_tensor(std::size_t callback, std::size_t index) {
  return fmt::format("callbacks/{}/{}", callback, index);
}

/// What has to be the same for a backup to be this run's.
std::string outline(std::optional<std::int64_t> steps, const Dataset& batches,
                    std::size_t callbacks, std::size_t streams) {
  return fmt::format("{} an epoch, a batch size of {}, {} and {}",
                     steps ? count_of(*steps, "step") : "all the data",
                     batch_size_of(batches).value_or(0), count_of(callbacks, "callback"),
                     count_of(streams, "random stream"));
}

}  // namespace

std::vector<SeedSequence*> FitLoop::random_streams() const {
  std::vector<SeedSequence*> streams;
  const auto add = [&](const Feed& feed) {
    for (const auto& stream : DatasetAccess::source(feed.batches).streams)
      streams.push_back(stream.get());
  };
  add(data_.training);
  if (data_.validation) add(*data_.validation);
  LayerAccess::state(model_).for_each_layer([&](const LayerState& layer) {
    if (layer.seeds != nullptr) streams.push_back(layer.seeds.get());
  });
  return streams;
}

ModelFile FitLoop::back_up() {
  // The file has one value for each, so a run that goes on must have no more than one that resumes.
  for (const Variable& variable : model_.variables()) {
    if (state_of(variable).combines_on_read()) variable.assign(variable.value());
  }
  ModelFile file = snapshot(model_, true);
  std::vector<Config> streams;
  for (SeedSequence* stream : random_streams())
    streams.push_back(position_config(stream->position()));
  std::vector<Config> seeds;
  std::ranges::transform(pass_.seeds, std::back_inserter(seeds), bits_config);
  std::vector<Config> history;
  for (const auto& [name, values] : history_)
    history.push_back({{"name", name}, {"values", Config::list(values)}});
  std::vector<Config> callbacks;
  for (const Callback* callback : callbacks_) {
    const CallbackState state = callback->state();
    for (std::size_t i = 0; i < state.tensors.size(); ++i)
      file.tensors.entry(callback_tensor(callbacks.size(), i)) = state.tensors[i];
    callbacks.push_back({{"values", state.values}, {"tensors", state.tensors.size()}});
  }
  file.settings.add(
      "training",
      {{"outline", outline(steps_, data_.training.batches, callbacks.size(), streams.size())},
       {"epoch", epoch_},
       {"step", step_},
       {"epoch_has_begun", epoch_has_begun_},
       {"stopped", stopped_},
       {"scores", scores_.state()},
       {"history", Config::list(history)},
       {"pass_seeds", Config::list(seeds)},
       {"batches_used", batches_used_},
       {"stream", position_config(stream_position())},
       {"streams", Config::list(streams)},
       {"callbacks", Config::list(callbacks)}});
  return file;
}

void FitLoop::resume(const ModelFile& backup) {
  const Config& saved = backup.settings["training"];
  const std::function<void()> restore_model = prepare_restore(model_, backup, true);
  const std::vector<SeedSequence*> streams = random_streams();
  const std::string own =
      outline(steps_, data_.training.batches, callbacks_.size(), streams.size());
  if (!saved.defined() || saved["outline"].text() != own) {
    fail({.code = "backup-mismatch",
          .message = "the backup is of another run",
          .facts = {"this run has " + own,
                    "that one had " +
                        (saved.defined() ? saved["outline"].text() : "no call of fit")},
          .fix = "give each run a folder of its own, or delete the backup to start afresh"});
  }

  for (std::size_t i = 0; i < pass_.seeds.size(); ++i)
    pass_.seeds[i] = bits_from(saved["pass_seeds"].item(i)).value_or(0);
  start_pass(pass_);
  batches_used_ = saved["batches_used"].integer();
  for (std::int64_t i = 1; i < batches_used_ && batch_.value() != std::default_sentinel; ++i)
    ++batch_.value();
  for (std::size_t i = 0; i < callbacks_.size(); ++i) {
    const Config& entry = saved["callbacks"].item(i);
    CallbackState state{entry["values"]};
    while (std::ssize(state.tensors) < entry["tensors"].integer())
      state.tensors.push_back(backup.tensors[callback_tensor(i, state.tensors.size())]);
    callbacks_[i]->restore(state);
  }
  epoch_ = saved["epoch"].integer();
  step_ = saved["step"].integer();
  epoch_has_begun_ = saved["epoch_has_begun"].flag();
  stopped_ = saved["stopped"].flag();
  for (const Config& entry : saved["history"].items())
    history_.entry(entry["name"].text()) = numbers_from(entry["values"]);
  const std::shared_ptr<Mirror> mirror = mirror_of(model_);
  const MirrorScope scope(mirror.get());
  scores_.restore(saved["scores"]);
  for (std::size_t i = 0; i < streams.size(); ++i)
    streams[i]->seek(position_from(saved["streams"].item(i)));
  set_stream_position(position_from(saved["stream"]).value_or(RandomKey{}));
  restore_model();
}

}  // namespace candor::detail
