#include <algorithm>
#include <span>
#include <unordered_set>

#include "plan/passes.h"

namespace candor::detail {
namespace {

using Place = std::vector<Instruction>::iterator;

/// A gradient follows its loss closely, unless there are many losses, and then they are small.
constexpr std::ptrdiff_t farthest = 32;

bool is_gradient_of(const Instruction& gradient, const Instruction& loss) {
  const auto shares = [&](std::size_t i) {
    return gradient.inputs[i].storage == loss.inputs[i].storage &&
           gradient.inputs[i].shape == loss.inputs[i].shape;
  };
  return gradient.op == Op::cross_entropy_grad && gradient.outputs.size() == 1 && shares(0) &&
         shares(1);
}

/// Puts `loss` last of all that `gradient` could need, with the gradient's work added to it.
/// Returns false if the gradient needs the loss itself, or a collective would change its turn.
bool merge(Place loss, Place gradient) {
  std::unordered_set<int> follows{loss->outputs.front().storage};
  const auto follows_loss = [&](const Value& value) { return follows.contains(value.storage); };
  for (const Instruction& between : std::span(loss + 1, gradient)) {
    if (between.op == Op::send || between.op == Op::await) return false;
    if (std::ranges::none_of(between.inputs, follows_loss)) continue;
    for (const Value& output : between.outputs) follows.insert(output.storage);
  }
  if (follows_loss(gradient->inputs[2])) return false;
  gradient->outputs.insert(gradient->outputs.begin(), loss->outputs.front());
  gradient->source = loss->source;
  *loss = std::move(*gradient);
  std::stable_partition(loss, gradient,
                        [&](const Instruction& i) { return !follows_loss(i.outputs.front()); });
  return true;
}

}  // namespace

void fuse_loss_gradients(Program& program) {
  std::vector<Instruction>& code = program.instructions;
  // From the end, as a merge moves only what follows the loss.
  for (std::ptrdiff_t place = std::ssize(code) - 1; place >= 0; --place) {
    const auto loss = code.begin() + place;
    if (loss->op != Op::cross_entropy) continue;
    const auto end = loss + std::min(farthest, code.end() - loss);
    const auto gradient =
        std::find_if(loss, end, [&](const Instruction& i) { return is_gradient_of(i, *loss); });
    if (gradient != end && merge(loss, gradient)) code.erase(gradient);
  }
}

}  // namespace candor::detail
