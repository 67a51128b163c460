#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "candor/config.h"
#include "candor/history.h"

namespace candor {

class Model;

namespace detail {
class FitLoop;
}

/// A call of fit in progress, as its callbacks see it.
class Training {
 public:
  const Model& model() const;
  /// Counted from 0.
  std::int64_t epoch() const;
  /// How many steps of this epoch are done.
  std::int64_t step() const;
  /// Of the epochs that have ended.
  const History& history() const;

  /// Ends this epoch now, with its validation, and makes it the last.
  void stop();
  /// Makes fit return as soon as the callbacks have had on_interrupt, with the epoch unfinished.
  void interrupt();

 private:
  friend class detail::FitLoop;
  explicit Training(detail::FitLoop& loop) : loop_(loop) {}

  detail::FitLoop& loop_;
};

/// What a callback has to remember for a resumed run to go on as if it had never stopped.
struct CallbackState {
  Config values{};
  std::vector<Tensor> tensors{};
};

/// The base of your own callbacks. With several workers, each calls its own, and stop or interrupt
/// on any of them applies to all.
class Callback {
 public:
  Callback() = default;
  Callback(const Callback&) = default;
  Callback(Callback&&) = default;
  Callback& operator=(const Callback&) = default;
  Callback& operator=(Callback&&) = default;
  virtual ~Callback() = default;

  /// An Error from here is reported together with all else that fit finds before it starts.
  virtual void check(const Training& /*training*/) {}

  virtual void on_train_begin(Training& /*training*/) {}
  virtual void on_epoch_begin(Training& /*training*/) {}
  /// After every steps_per_execution steps, and an epoch's last. The logs are the epoch's so far.
  virtual void on_batch_end(Training& /*training*/, const Logs& /*logs*/) {}
  /// What it adds to the logs reaches the later callbacks and the History.
  virtual void on_epoch_end(Training& /*training*/, Logs& /*logs*/) {}
  virtual void on_train_end(Training& /*training*/) {}
  /// In place of on_train_end, after Training::interrupt.
  virtual void on_interrupt(Training& /*training*/) {}

  /// For BackupAndRestore, which restores after on_train_begin.
  virtual CallbackState state() const { return {}; }
  virtual void restore(const CallbackState& /*state*/) {}
};

/// One of fit's callbacks. It keeps a temporary or a shared_ptr, and refers to a named one, which
/// you can then read afterwards.
class CallbackHandle {
 public:
  template <std::derived_from<Callback> C>
  CallbackHandle(C&& temporary) : callback_(std::make_shared<C>(std::forward<C>(temporary))) {}
  template <std::derived_from<Callback> C>
  CallbackHandle(std::shared_ptr<C> shared) : callback_(std::move(shared)) {}
  CallbackHandle(Callback& named) : callback_(std::shared_ptr<Callback>(), &named) {}

  Callback* get() const { return callback_.get(); }

 private:
  std::shared_ptr<Callback> callback_;
};

}  // namespace candor
