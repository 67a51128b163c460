#include "scoreboard.h"

#include "candor/run_arguments.h"
#include "diagnostics/not_scalar.h"
#include "diagnostics/report.h"
#include "ops/loss_scaling.h"
#include "replica/replica.h"

namespace candor::detail {

RunningMean& Scoreboard::mean_of(const std::string& name) {
  for (auto& [key, mean] : means_) {
    if (key == name) return mean;
  }
  return means_.emplace_back(name, RunningMean(name)).second;
}

void Scoreboard::add(const Results& results) {
  declare_named(results);
  const Shard shard = current_replica->shard.value_or(Shard{});
  const auto rows = static_cast<double>(shard.rows);
  for (const auto& [name, value] : results) {
    const bool is_loss = name == "loss";
    if (is_loss) {
      require_scalar_loss(value, "the result \"loss\" of a step");
      check_loss_scaling(value);
    }
    RunningMean& mean = mean_of(name);
    if (!is_loss && value.rank() > 0) {
      mean.add(value);
    } else if (is_loss || (replica_count() > 1 && is_share(value))) {
      mean.add_total(value, static_cast<double>(shard.global_rows), rows);
    } else if (rows > 0) {
      mean.add_total(value, rows, rows);
    }
  }
}

Logs Scoreboard::logs() {
  Logs logs;
  for (auto& [name, mean] : means_) logs.entry(name) = mean.value();
  return logs;
}

}  // namespace candor::detail
