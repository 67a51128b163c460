#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "candor/callback.h"

namespace candor {
namespace detail {
class EventFile;
}

/// Writes a new log into a folder, for `tensorboard --logdir`. Each entry is in the file when the
/// call returns. Copies share the file.
class SummaryWriter {
 public:
  explicit SummaryWriter(const std::string& folder, Location where = Location::current());

  void scalar(const std::string& tag, double value, std::int64_t step,
              Location where = Location::current()) const;
  /// Of the finite values.
  void histogram(const std::string& tag, const Tensor& values, std::int64_t step,
                 Location where = Location::current()) const;
  /// (height, width, 1 to 4 channels), or a batch of such: uint8, or float32 from 0 to 1.
  void image(const std::string& tag, const Tensor& images, std::int64_t step,
             Location where = Location::current()) const;

 private:
  std::shared_ptr<detail::EventFile> file_;
};

struct TensorBoardOptions {
  std::int64_t histogram_freq = 0;  ///< Logs each weight's values every so many epochs, unless 0.
  /// Gives images to log after each epoch, such as the model's predictions for a few examples.
  std::function<Tensor(const Model& model)> images{};
};

/// Logs each epoch's results and learning rate under `log_dir`, in "train" and "validation".
class TensorBoard : public Callback {
 public:
  explicit TensorBoard(std::string log_dir = "logs", TensorBoardOptions options = {},
                       Location where = Location::current());

  void check(const Training& training) override;
  void on_epoch_end(Training& training, Logs& logs) override;

 private:
  const SummaryWriter& opened(std::optional<SummaryWriter>& writer, const char* run) const;

  std::string log_dir_;
  TensorBoardOptions options_;
  Location made_at_;
  std::optional<SummaryWriter> train_;
  std::optional<SummaryWriter> validation_;
};

}  // namespace candor
