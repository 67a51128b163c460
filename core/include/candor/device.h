#pragma once

#include <string>
#include <vector>

#include "candor/location.h"

namespace candor {

/// The cores that this process may use, given its affinity mask, cgroup quota and OMP_NUM_THREADS.
int available_cores();

/// The threads that share the work the calling thread asks for: available_cores() unless set.
int num_threads();
void set_num_threads(int count, Location where = Location::current());

/// The devices that are present: "cpu:0", "cpu:1", ..., one for each of available_cores().
std::vector<std::string> list_devices();

/// The names of `count` logical CPU devices. A strategy divides the cores equally among them; there
/// can be more devices than cores, for testing.
std::vector<std::string> cpu_devices(int count, Location where = Location::current());

/// What the calling thread computes on, as in "cpu:0 (2 threads, avx2, oneDNN 3.13.4)".
std::string describe_device();

}  // namespace candor
