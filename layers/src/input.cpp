#include <algorithm>

#include "base/report.h"
#include "candor/layer.h"
#include "graph/node.h"
#include "invoke.h"

namespace candor {

using namespace detail;

namespace {

Tensor make_input(const Shape& shape, const InputOptions& options, Location where) {
  const OpScope scope("Input", where);
  Shape batched = shape.inserted(0, Shape::batch);
  for (int axis = 1; axis < batched.rank(); ++axis) {
    if (batched[axis] == Shape::any) batched[axis] = new_open_size();
    if (batched[axis] > 0) continue;
    fail({.code = "invalid-argument",
          .message = fmt::format("each size of an Input must be above 0, but is {}", batched[axis]),
          .fix = "give the size of one example on that axis, or Shape::any if it varies"});
  }
  check_sizes(batched);
  NodePtr node = make_leaf(batched, options.dtype, nullptr);
  node->layer = std::make_shared<const Origin>(
      Origin{options.name.empty() ? "input" : options.name, where, nullptr});
  return tensor_of(std::move(node));
}

std::vector<std::string> axes_of(const Shape& shape) {
  constexpr std::array names{"(batch, features)", "(batch, steps, features)",
                             "(batch, height, width, channels)"};
  if (shape.rank() < 2 || shape.rank() > 4) return {};
  return {fmt::format("its axes are {}", names.at(shape.rank() - 2))};
}

bool accepts(const Shape& expected, const Shape& given) {
  return std::ranges::equal(expected, given, [](std::int64_t wanted, std::int64_t size) {
    return wanted == size || is_open(wanted);
  });
}

std::string suggest(const Shape& expected, const Shape& given) {
  const Shape example = expected.without(0);
  if (accepts(example, given)) {
    std::string add_axis = fmt::format(
        "the batch axis is missing; make it {} with expand_dims(x, 0)", given.inserted(0, 1));
    const char* entry = thread_state.site.entry;
    const bool is_training = entry != nullptr && entry == std::string_view("fit");
    if (example.rank() < 2 || !(is_open(example[0]) || is_training)) return add_axis;
    return fmt::format(
        "leave the batch axis out of the Input, which takes one example's shape, "
        "{}; or, if this is one example, {}",
        example.without(0), add_axis);
  }
  if (example.rank() == 3 && example[2] == 1 && accepts(example.without(2), given)) {
    return fmt::format("the batch and channel axes are missing; make it {} with reshape",
                       expected.with(0, 1));
  }
  if (given.rank() > 0) {
    const Shape row = given.without(0);
    if (example.rank() > 0 && example[-1] == 1 && accepts(example.without(-1), row)) {
      return fmt::format("the {} axis is missing; make it {} with expand_dims(x, -1)",
                         example.rank() == 3 ? "channel" : "last", given.inserted(-1, 1));
    }
    if (example.rank() == 3 && accepts({example[2], example[0], example[1]}, row)) {
      return "the data is channels-first; move the channels with transpose(x, {0, 2, 3, 1})";
    }
  }
  return fmt::format("give data of shape {}, or change the model's Input", expected);
}

std::string suggest(const std::vector<Shape>& expected, const Tensors& inputs, std::size_t wrong) {
  for (std::size_t other = wrong + 1; other < expected.size(); ++other) {
    if (!accepts(expected[other], inputs[other].shape()) &&
        accepts(expected[wrong], inputs[other].shape())) {
      return fmt::format("give the tensors in the order of the Inputs: tensor {} fits input {}",
                         other, wrong);
    }
  }
  return suggest(expected[wrong], inputs[wrong].shape());
}

}  // namespace

Input::Input(const Shape& shape, const InputOptions& options, Location where)
    : Tensor(make_input(shape, options, where)) {}

void detail::check_input_shapes(const std::vector<Shape>& expected, const Tensors& inputs) {
  if (inputs.count() != expected.size()) {
    fail({.code = "input-count",
          .message = fmt::format("the model takes {}, but was given {}",
                                 count_of(expected.size(), "input"), inputs.count()),
          .fix = "give one tensor for each Input, in braces and in their order"});
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Shape& given = inputs[i].shape();
    if (!accepts(expected[i], given)) {
      fail(
          {.code = "input-shape",
           .message = fmt::format("the model takes {}{}, but was given {}", expected[i],
                                  expected.size() > 1 ? fmt::format(" as input {}", i) : "", given),
           .facts = axes_of(expected[i]),
           .fix = suggest(expected, inputs, i)});
    }
    if (given[0] != inputs[0].shape()[0]) {
      fail({.code = "row-count",
            .message = fmt::format("input 0 has {} rows, but input {} has {}", inputs[0].shape()[0],
                                   i, given[0]),
            .fix = "give each input the same examples"});
    }
  }
}

}  // namespace candor
