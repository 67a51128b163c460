#include "checks/check_runner.h"
#include "fit/stepper.h"
#include "model/model_call.h"
#include "provisional_build.h"
#include "rows.h"

namespace candor {

using namespace detail;

Logs Model::train_on_batch(const Tensors& x, const Tensors& y, const Tensor& sample_weight,
                           Location where) const {
  return call_on_workers({*this, "train_on_batch", where, WeightAccess::writes}, [&] {
    refuse_inside_run("train_on_batch");
    const Compiled& settings = compiled();
    check_whole_inputs(*this, x);
    const Batch rows{x, y, sample_weight};
    const std::int64_t count = std::max<std::int64_t>(1, count_rows(rows, training_role));
    const Feed feed = feed_of_rows(rows, count, false, training_role);
    const auto pass = StrategyAccess::distribute(strategy(), feed.batches).begin();
    const DistributedBatch& batch = first_batch(pass, training_role);

    ProvisionalBuild build(*this);
    Stepper stepper({.role = training_role, .trains = true}, *this, settings);
    CheckRunner checks;
    checks.run([&](Findings& findings) { stepper.scan().start(feed, batch.whole(), findings); });
    if (!settings.options.train_step) {
      checks.run([&](Findings& findings) { stepper.dry_run(feed, batch, findings); });
    }
    deliver(checks.findings());
    build.keep();
    return stepper.run_pass(pass);
  });
}

}  // namespace candor
