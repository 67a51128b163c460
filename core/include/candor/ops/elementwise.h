#pragma once

#include "candor/tensor.h"
#include "candor/variable.h"

// Operands broadcast as in NumPy. Arithmetic is float32 if either side is, and int32 otherwise;
// division and the transcendental functions are always float32. Comparisons give bool.

namespace candor {

/// A tensor, a variable or a number, with the line on which it was written: an operator cannot have
/// a defaulted parameter, so its operands carry the location.
class Operand {
 public:
  Operand(Tensor tensor, Location where = Location::current())
      : tensor_(std::move(tensor)), where_(where) {}
  Operand(const Variable& variable, Location where = Location::current())
      : tensor_(variable.value(where)), where_(where) {}
  template <Arithmetic T>
  Operand(T number, Location where = Location::current()) : tensor_(number, where), where_(where) {}

  const Tensor& tensor() const { return tensor_; }
  Location where() const { return where_; }

 private:
  Tensor tensor_;
  Location where_;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Operand& x);

/// These rebind the handle `a`. Other handles to its old value are unaffected.
Tensor& operator+=(Tensor& a, const Operand& b);
Tensor& operator-=(Tensor& a, const Operand& b);
Tensor& operator*=(Tensor& a, const Operand& b);
Tensor& operator/=(Tensor& a, const Operand& b);

Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);

Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_not(const Operand& x);

/// NaN on either side gives NaN. On a tie the gradient goes to `a`.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor clip(const Operand& x, const Operand& low, const Operand& high);
Tensor pow(const Operand& base, const Operand& exponent);

/// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Operand& condition, const Operand& a, const Operand& b);

/// To an integer type, values are rounded toward zero and clamped, and NaN becomes 0.
Tensor cast(const Tensor& x, DType dtype, Location where = Location::current());

Tensor abs(const Tensor& x, Location where = Location::current());
Tensor sign(const Tensor& x, Location where = Location::current());
Tensor square(const Tensor& x, Location where = Location::current());
Tensor sqrt(const Tensor& x, Location where = Location::current());
Tensor rsqrt(const Tensor& x, Location where = Location::current());
Tensor exp(const Tensor& x, Location where = Location::current());
Tensor expm1(const Tensor& x, Location where = Location::current());
Tensor log(const Tensor& x, Location where = Location::current());
Tensor log1p(const Tensor& x, Location where = Location::current());
Tensor sin(const Tensor& x, Location where = Location::current());
Tensor cos(const Tensor& x, Location where = Location::current());
Tensor tanh(const Tensor& x, Location where = Location::current());
Tensor erf(const Tensor& x, Location where = Location::current());
Tensor floor(const Tensor& x, Location where = Location::current());
/// Halves go to the even neighbour.
Tensor round(const Tensor& x, Location where = Location::current());

}  // namespace candor
