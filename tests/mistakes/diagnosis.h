#pragma once

#include "support/support.h"

// The tests in this folder follow the rows of mistakes.md in the shared folder, and bear their ids.

namespace candor::test {

/// One run of a program: with its mistake or with the fix, and with its model made in some way.
class Attempt {
 public:
  enum class Style { plain, nested, subclassed, mirrored };

  Attempt(bool is_fixed, Style style) : fixed(is_fixed), style_(style) {}

  /// The model that `make` returns, in this attempt's style.
  Model model(const std::function<Model()>& make) const;
  /// A Sequential from examples of this shape, through layers that `make` returns.
  Model model(const Shape& example, const std::function<std::vector<Layer>()>& make,
              Location where = Location::current()) const;

  /// Trains by hand, with `loss_of` giving one value for each example.
  static void loop(const Model& model, const Dataset& batches,
                   const std::function<Tensor(const Batch&, const Context&)>& loss_of,
                   double rate = 0.01, Location where = Location::current());

  bool has_style() const { return used_style_; }

  const bool fixed;

 private:
  Style style_;
  mutable bool used_style_ = false;
};

/// What the user has to be told.
struct Told {
  std::string code;
  std::string at;  ///< A part of the text of the line that is blamed.
  std::vector<std::string> facts;
};

using Program = std::function<void(const Attempt&)>;

/// Expects exactly this finding from the broken program, and none from the fixed one, in each
/// style.
void expect_stopped(const Told& told, const Program& program, Location where = Location::current());
void expect_warned(const Told& told, const Program& program, Location where = Location::current());

inline const FitOptions quietly{.verbose = 0};
constexpr const char* sparse_crossentropy = "sparse_categorical_crossentropy";

/// 64 rows of 4 features, with a class from 0 to `classes` - 1 that they determine.
Batch table_of(int classes, int rows = 64, unsigned seed = 1);
/// From those features, through a hidden layer, to `head`.
Model classifier_for(const Attempt& attempt, int units, const char* activation,
                     Location where = Location::current());

}  // namespace candor::test
