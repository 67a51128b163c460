#pragma once

#include <string>
#include <vector>

#include "network.h"

namespace candor::detail {

/// A logical device.
struct Placement {
  std::string name;
  int threads;
  std::vector<int> processors;  ///< Its own; none if there are too few to go round.
};

/// Fails unless all of `devices` are present, and each is named once, and they are of one kind.
void check_devices(const std::vector<std::string>& devices);

/// Divides the calling thread's threads and processors among the devices. Workers on `network`,
/// which may be null, first divide the processors that they share.
std::vector<Placement> place(const std::vector<std::string>& devices, Network* network);

}  // namespace candor::detail
