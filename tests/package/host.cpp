#include <dlfcn.h>

#include <cmath>
#include <iostream>
#include <thread>

// Knows nothing of Candor, and has the system's C++ runtime loaded before it opens the plug-in.

namespace {

bool use_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr) {
    std::cerr << dlerror() << '\n';
    return false;
  }
  float slope = 0;
  std::thread([&] {
    slope = reinterpret_cast<float (*)()>(dlsym(plugin, "learn_slope"))();
  }).join();
  return dlclose(plugin) == 0 && std::abs(slope - 3) < 1e-3;
}

}  // namespace

int main(int argc, char** argv) {
  for (int round = 0; round < 2; ++round) {
    if (argc != 2 || !use_plugin(argv[1])) return 1;
  }
}
