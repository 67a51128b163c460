#include "base/report.h"
#include "candor/tensorboard.h"

namespace candor {

constexpr detail::OptionalPart tensorboard_part{"CANDOR_TENSORBOARD", "libprotozero-dev"};

SummaryWriter::SummaryWriter(const std::string& /*folder*/, Location where) {
  detail::reject_absent("SummaryWriter", tensorboard_part, where);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps them.
TensorBoard::TensorBoard(std::string /*log_dir*/, TensorBoardOptions /*options*/, Location where) {
  detail::reject_absent("TensorBoard", tensorboard_part, where);
}

// As none can be made, these are never called. They let a program that names them be linked.

void SummaryWriter::scalar(const std::string&, double, std::int64_t, Location) const {}
void SummaryWriter::histogram(const std::string&, const Tensor&, std::int64_t, Location) const {}
void SummaryWriter::image(const std::string&, const Tensor&, std::int64_t, Location) const {}
void TensorBoard::check(const Training&) {}
void TensorBoard::on_epoch_end(Training&, Logs&) {}

}  // namespace candor
