#include "base/report.h"
#include "candor/strategy.h"
#include "runtime/gpu.h"
#include "runtime/random_stream.h"
#include "team.h"

// Nothing else leads to MPI, so only a program that makes this strategy is linked with it.

namespace candor {

using namespace detail;

namespace {

std::shared_ptr<Team> team_among_workers(const MultiWorkerOptions& options, Location where) {
  const OpScope scope("MultiWorkerMirroredStrategy", where);
  check_devices(options.devices);
  require_positive("timeout_seconds", options.timeout_seconds);
  auto workers = std::make_unique<Workers>(connect_workers(options.timeout_seconds));
  Network& network = workers->network();

  const RandomKey stream = stream_position();
  const Claim claim{
      Claim::Topic::action,
      gpu_index_of(options.devices.front()) ? "makes a strategy on GPUs" : "makes a strategy",
      "at " + describe(where)};
  const std::vector<Workers::Notes> notes =
      workers->agree({&claim, 1}, {options.devices.size(), stream.seed, stream.draw});
  set_stream_position({notes.front()[1], notes.front()[2]});
  Mirror::Size size{0, static_cast<int>(options.devices.size()), 0};
  for (int worker = 0; worker < network.size(); ++worker) {
    if (worker == network.rank()) size.first_id = size.replicas;
    size.replicas += static_cast<int>(notes[worker][0]);
  }
  std::vector<Placement> devices = place(options.devices, &network);
  if (network.size() == 1) workers = nullptr;
  return make_threaded<Team>(std::move(devices), std::move(workers), size, where);
}

}  // namespace

MultiWorkerMirroredStrategy::MultiWorkerMirroredStrategy(const MultiWorkerOptions& options,
                                                         Location where)
    : Strategy(team_among_workers(options, where)) {}

}  // namespace candor
