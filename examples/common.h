#pragma once

// What the examples share: their flags, their error report, and Ctrl-C.

#include <candor/candor.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <functional>
#include <iostream>
#include <string>

namespace example {

struct Settings {
  std::string data;
  std::int64_t epochs = 1;
  std::int64_t limit = 1'000'000'000;
  std::string save{};
};

/// Reads --data, --epochs, --limit and --save over the `defaults`, and calls `train`. Returns the
/// program's exit status.
int run(int argc, char** argv, const std::string& purpose, Settings defaults,
        const std::function<void(const Settings&)>& train);

/// The first rows of a data set.
candor::Batch first_rows(const candor::Batch& rows, std::int64_t limit);

/// Saves the model when training ends. Until then, Ctrl-C lets the step finish, saves the model and
/// ends the program; a second Ctrl-C ends it at once.
class SaveOnExit : public candor::Callback {
 public:
  explicit SaveOnExit(std::string path) : path_(std::move(path)) {
    std::signal(SIGINT, [](int) {
      pressed = true;
      std::signal(SIGINT, SIG_DFL);
    });
  }

  static bool was_pressed() { return pressed; }

  /// Thrown once the model has been saved.
  struct Interrupted : std::exception {
    const char* what() const noexcept override { return "interrupted"; }
  };

  void save(const candor::Model& model) const {
    model.save(path_);
    if (model.strategy().is_chief()) std::cout << "saved " << path_ << '\n';
    if (pressed) throw Interrupted();
  }

  void on_batch_end(candor::Training& training, const candor::Logs& /*logs*/) override {
    if (pressed) training.interrupt();
  }
  void on_interrupt(candor::Training& training) override {
    pressed = true;  // Perhaps on another worker.
    save(training.model());
  }
  void on_train_end(candor::Training& training) override {
    std::signal(SIGINT, SIG_DFL);
    save(training.model());
  }

 private:
  static inline std::atomic<bool> pressed = false;
  std::string path_;
};

}  // namespace example
