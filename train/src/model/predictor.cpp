#include "candor/predictor.h"

#include <algorithm>

#include "base/report.h"
#include "model/model_call.h"
#include "runtime/prepared_run.h"

namespace candor {

using namespace detail;

struct Predictor::State : PreparedRun {
  using PreparedRun::PreparedRun;

  const Slot& slot(bool is_input, std::size_t index) const {
    const std::span<const Slot> all = is_input ? inputs() : outputs();
    if (index < all.size()) return all[index];
    fail({.code = "index-range",
          .message = fmt::format("the model has {}, so none is number {}",
                                 count_of(all.size(), is_input ? "input" : "output"), index),
          .fix = "count from 0"});
  }
};

Predictor::Predictor(const Model& model, const Tensors& example, Location where) {
  model.predict(example, {}, where);  // Which builds it, and checks the example.
  call_locally({model, "Predictor", where}, [&] {
    const auto infer = [&](const Tensors& x) { return model(x, Context().with_training(false)); };
    state_ = std::make_unique<State>(infer, example);
  });
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

Predictor::State& Predictor::state() const {
  if (state_ != nullptr) return *state_;
  fail({.code = "invalid-argument",
        .message = "this Predictor has been moved from",
        .fix = "use the one that it was moved to"});
}

std::span<const float> Predictor::operator()(std::span<const float> values, Location where) {
  const OpScope scope("Predictor", where);
  const std::span<const PreparedRun::Slot> inputs = state().inputs();
  if (inputs.size() != 1) {
    fail({.code = "input-count",
          .message =
              fmt::format("the model has {}, but was given one", count_of(inputs.size(), "input")),
          .fix = "fill input(0), input(1) and so on, and then call run()"});
  }
  const std::span<float> room = input(0, where);
  if (values.size() != room.size()) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("the input is {}, which has {}, but {} were given",
                                 inputs[0].shape, count_of(room.size(), "value"), values.size()),
          .fix = "make a Predictor for each shape of input"});
  }
  if (values.data() != room.data()) std::ranges::copy(values, room.begin());
  run(where);
  return output(0, where);
}

void Predictor::run(Location where) {
  const EntryScope scope("Predictor", where);
  state().run();
}

Shape Predictor::output_shape(std::size_t index, Location where) const {
  const OpScope scope("output_shape", where);
  return state().slot(false, index).shape;
}

std::span<std::byte> Predictor::bytes_of(bool is_input, std::size_t index, DType dtype,
                                         Location where) const {
  const char* side = is_input ? "input" : "output";
  const OpScope scope(side, where);
  const PreparedRun::Slot& slot = state().slot(is_input, index);
  if (slot.dtype != dtype) {
    fail({.code = "dtype-mismatch",
          .message = fmt::format("{} {} is {}, and not {}", side, index, slot.dtype, dtype),
          .fix = fmt::format("name its type, as in {}<int>({}) for int32", side, index)});
  }
  return slot.bytes;
}

}  // namespace candor
