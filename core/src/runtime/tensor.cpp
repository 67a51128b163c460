#include "candor/tensor.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "base/report.h"
#include "runtime/not_scalar.h"
#include "runtime/tensor_data.h"

namespace candor {

using namespace detail;

namespace {

/// A copy of the values in another dtype, made at once.
Tensor converted(const Tensor& x, DType dtype) {
  return make_tensor(x.shape(), dtype, [&](std::span<std::byte> bytes) {
    visit_values(x, [&](auto values) {
      visit_dtype(dtype, [&]<class To>(To) {
        std::ranges::transform(values, reinterpret_cast<To*>(bytes.data()), [=](auto value) {
          return dtype == DType::boolean ? saturate<To>(value != 0 ? 1 : 0) : saturate<To>(value);
        });
      });
    });
  });
}

}  // namespace

const Shape& Tensor::shape(Location where) const {
  if (node_ != nullptr) return node_->shape;
  const OpScope scope("shape", where);
  reject_undefined_tensor();
}

DType Tensor::dtype(Location where) const {
  if (node_ != nullptr) return node_->dtype;
  const OpScope scope("dtype", where);
  reject_undefined_tensor();
}

void* Tensor::allocate(std::size_t count, const Shape& shape, DType dtype, Location where) {
  const OpScope scope("Tensor", where);
  check_sizes(shape);
  if (std::cmp_not_equal(count, shape.elements())) {
    fail({.code = "element-count",
          .message = fmt::format("the shape {} holds {}, but {} given", shape,
                                 count_of(shape.elements(), "value"),
                                 count == 1 ? "1 was" : fmt::format("{} were", count)),
          .fix = "make the shape's sizes multiply to the number of values"});
  }
  node_ = make_leaf(shape, dtype, make_pooled<Buffer>(count * size_of(dtype)));
  return node_->value->data();
}

void Tensor::convert_to(DType dtype, Location where) {
  const OpScope scope("Tensor", where);
  if (dtype != node_->dtype) *this = converted(*this, dtype);
}

Tensor::Values Tensor::read(const char* op, Location where) const {
  const OpScope scope(op, where);
  if (size_of(dtype()) != sizeof(Float16)) return {bytes_of(*this).data(), dtype(), nullptr};
  const Tensor wide = converted(*this, DType::float32);
  return {bytes_of(wide).data(), DType::float32, node_of(wide)};
}

void Tensor::require_one_value(Location where) const {
  const OpScope scope("item", where);
  if (shape().elements() != 1 && !node_->symbolic) {
    fail({.code = "not-a-scalar",
          .message = fmt::format("item() reads a scalar, shape (), but this tensor is {}", shape()),
          .facts = {describe_many_values(*node_)},
          .fix = how_to_reduce("x") + "; to_vector() reads every value"});
  }
}

void Tensor::reject_integer(double value, Location where) {
  const OpScope scope("Tensor", where);
  fail({.code = "invalid-argument",
        .message = fmt::format("integers are stored as int32, which cannot hold {:.0f}", value),
        .fix = "ask for int64, as in Tensor(values, shape, DType::int64); or renumber them"});
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "undefined";
  stream << to_string(tensor.dtype()) << ' ' << tensor.shape();
  if (node_of(tensor)->symbolic) return stream;
  visit_values(tensor, [&](auto values) {
    constexpr std::size_t most = 10;
    stream << " [";
    for (std::size_t i = 0; i < std::min(values.size(), most); ++i) {
      stream << (i > 0 ? ", " : "") << +values[i];
    }
    stream << (values.size() > most ? ", ...]" : "]");
  });
  return stream;
}

Tensors::Tensors(std::vector<Tensor> members) {
  if (members.size() == 1 && members.front().defined()) {
    static_cast<Tensor&>(*this) = std::move(members.front());
  } else {
    several_ = std::move(members);
  }
}

const Tensor& Tensors::operator[](std::size_t index) const {
  if (index >= count()) {
    fail({.code = "invalid-argument",
          .message = fmt::format("there is no tensor {} in a group of {}", index, count()),
          .fix = thread_state.site.in_call
                     ? "if these are a layer's inputs, call it with all of them, in braces, as in "
                       "layer({a, b}); [] picks a tensor from a group, and never a row"
                     : "[] picks a tensor from a group; to take part of one tensor, use slice or "
                       "gather"});
  }
  return begin()[index];
}

void Tensors::push_back(Tensor member) {
  Tensor& only = *this;
  if (empty() && member.defined()) {
    only = std::move(member);
    return;
  }
  if (defined()) several_.assign(1, std::exchange(only, {}));
  several_.push_back(std::move(member));
}

}  // namespace candor
