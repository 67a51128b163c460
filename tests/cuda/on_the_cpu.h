#pragma once

#include "support/support.h"

namespace candor::test {

template <class Make>
auto on_the_cpu(Make make) {
  const std::string gpu = current_device();
  set_device("cpu:0");
  auto made = make();
  set_device(gpu);
  return made;
}

}  // namespace candor::test
