#include "candor/layers/dropout.h"

#include "built_in.h"
#include "diagnostics/report.h"
#include "random/stream.h"

namespace candor {

using namespace detail;

namespace {

class DropoutModule final : public BuiltIn<Module> {
 public:
  DropoutModule(double rate, const DropoutOptions& options, Location where)
      : BuiltIn("Dropout", options.name, where),
        rate_(rate),
        seeded_(options.seed),
        seeds_(options.seed) {
    require_fraction("rate", rate);
  }

 private:
  Tensor call(const Tensor& x, const Context& ctx) override {
    if (!ctx.training()) return x;
    return dropout(x, rate_, seeded_ ? Seed(seeds_.next()) : Seed());
  }

  double rate_;
  bool seeded_;
  SeedSequence seeds_;
};

}  // namespace

Dropout::Dropout(double rate, const DropoutOptions& options, Location where)
    : Layer(make_module<DropoutModule>("Dropout", where, rate, options)) {}

}  // namespace candor
