#include "backend/cuda/kernels/steps.h"

#include <algorithm>
#include <span>
#include <vector>

#include "plan/kernel.h"

namespace candor::detail::cuda {
namespace {

class StepWriter {
 public:
  explicit StepWriter(const Formula& formula)
      : uses_(formula.arguments + formula.terms.size()), registers_(uses_.size(), unloaded) {
    for (const Formula::Term& term : formula.terms) {
      for (const int slot : operands_of(term)) ++uses_[slot];
    }
    for (const int slot : formula.results) ++uses_[slot];
    int slot = formula.arguments;
    for (const Formula::Term& term : formula.terms) compute(term, slot++);
    std::ranges::transform(formula.results, steps_.results.begin(),
                           [this](int result) { return register_of(result); });
    constexpr int warp = 32;
    const int room = std::min(Steps::all_registers / taken_, BlockDefaults::most_threads);
    steps_.threads = room < warp ? room : room / warp * warp;
  }

  const Steps& steps() const { return steps_; }

 private:
  static constexpr int unloaded = -1;

  static std::span<const int> operands_of(const Formula::Term& term) {
    return std::span(term.operands).first(arity(term.function));
  }

  std::uint8_t take_register(int slot) {
    if (free_.empty()) free_.push_back(taken_++);
    registers_[slot] = free_.back();
    free_.pop_back();
    return static_cast<std::uint8_t>(registers_[slot]);
  }

  std::uint8_t register_of(int slot) {
    if (registers_[slot] == unloaded) {
      steps_.steps[steps_.count++] = {
          true, {}, take_register(slot), {static_cast<std::uint8_t>(slot)}};
    }
    return static_cast<std::uint8_t>(registers_[slot]);
  }

  void compute(const Formula::Term& term, int slot) {
    Steps::Step step{false, term.function, 0, {}};
    std::ranges::transform(operands_of(term), step.operands.begin(),
                           [this](int operand) { return register_of(operand); });
    for (const int operand : operands_of(term)) {
      if (--uses_[operand] == 0) free_.push_back(registers_[operand]);
    }
    step.to = take_register(slot);
    steps_.steps[steps_.count++] = step;
  }

  Steps steps_;
  std::vector<int> uses_;       ///< Still to come, for each slot.
  std::vector<int> registers_;  ///< Of each slot.
  std::vector<int> free_;
  int taken_ = 0;
};

}  // namespace

Steps steps_of(const Formula& formula) {
  if (formula.arguments > Steps::most_arguments || formula.terms.size() > Steps::most_terms ||
      formula.results.size() > Steps::most_results) {
    throw Fault{{.code = "internal", .message = "a formula is too long for the GPU's kernel"}};
  }
  return StepWriter(formula).steps();
}

}  // namespace candor::detail::cuda
