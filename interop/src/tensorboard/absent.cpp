#include "base/report.h"
#include "candor/tensorboard.h"

namespace candor {
namespace {

[[noreturn]] void reject_without_tensorboard(const char* call, Location where = {}) {
  const detail::OpScope scope(call, where);
  detail::reject_absent(call, "CANDOR_TENSORBOARD", "libprotozero-dev");
}

}  // namespace

SummaryWriter::SummaryWriter(const std::string& /*folder*/, Location where) {
  reject_without_tensorboard("SummaryWriter", where);
}

TensorBoard::TensorBoard(std::string /*log_dir*/, TensorBoardOptions /*options*/, Location where) {
  reject_without_tensorboard("TensorBoard", where);
}

// As none can be made, these are never called. They let a program that names them be linked.

void SummaryWriter::scalar(const std::string&, double, std::int64_t, Location) const {}
void SummaryWriter::histogram(const std::string&, const Tensor&, std::int64_t, Location) const {}
void SummaryWriter::image(const std::string&, const Tensor&, std::int64_t, Location) const {}
void TensorBoard::check(const Training&) {}
void TensorBoard::on_epoch_end(Training&, Logs&) {}

}  // namespace candor
