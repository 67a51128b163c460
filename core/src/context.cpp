#include "candor/context.h"

#include "diagnostics/report.h"

namespace candor {

bool Context::training(Location where) const {
  if (mode_ == Mode::omitted) {
    const detail::OpScope scope("training", where);
    detail::fail({.code = "missing-context",
                  .message = "this layer behaves differently in training, but was given no Context",
                  .fix = "inside call, pass on the ctx that you were given, as in layer(x, ctx); "
                         "elsewhere write model(x, Context().with_training(true)), or false"});
  }
  return mode_ == Mode::training;
}

}  // namespace candor
