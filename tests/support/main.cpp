#include <cstdlib>
#include <iostream>

#include "support/support.h"

namespace {

/// CANDOR_TEST_DEVICE names one, or is "gpus" for each of those in turn.
std::vector<std::string> devices_to_test() {
  const char* setting = std::getenv("CANDOR_TEST_DEVICE");
  const std::string name = setting != nullptr ? setting : "cpu:0";
  return name == "gpus" ? candor::gpu_devices() : std::vector{name};
}

/// What a GPU does not run, unless it is asked to by name.
constexpr const char* all_but_the_cpus_own =
    // These need ops that it lacks: windows and batch norm in float64, 16-bit arithmetic, solve.
    "-Differential.*:Float64.*Windows*:*/float64:Npy.KeepsWide*:DTypes.EveryType*:DTypes.Sixteen*:"
    "DTypes.GradientsPassThroughCasts*:ArrayOps.AModelKeepsThem*:*SolveAndCholesky*:"
    // These are about the CPU's kernels and the host's memory.
    "Convolution.*Bfloat16*:Fusion.AMeanOverManyBlocks*:Platform.KernelsFlush*:"
    "Fusion.ADoubled*:RunMistake.2*:*MemoryIsFlat*:Augmentation.MistakesAreNamed:"
    // CUDA does not come through a fork.
    "Lifetime.AForked*:Host.CanFork*:"
    // These take minutes.
    "*FiftyTimes*:Real*:Pretrained.*:Mutation.*";

class FreshStart : public testing::EmptyTestEventListener {
  void OnTestIterationStart(const testing::UnitTest& /*all*/, int iteration) override {
    const std::vector<std::string> devices = devices_to_test();
    device_ = devices[iteration % devices.size()];
  }

  void OnTestStart(const testing::TestInfo& /*test*/) override {
    candor::end_step();
    candor::set_device(device_);
    candor::set_seed(0);
    candor::set_num_threads(2);
    candor::set_diagnostic_sink([](const candor::Diagnostic& warning) {
      ADD_FAILURE() << "a false alarm:\n" << to_string(warning);
    });
  }

  std::string device_;
};

}  // namespace

int main(int argc, char** argv) {
  if (devices_to_test().empty()) {
    std::cout << "skipped: there is no GPU\n";
    return 77;
  }
  GTEST_FLAG_SET(repeat, static_cast<int>(devices_to_test().size()));
  GTEST_FLAG_SET(filter, devices_to_test().front() == "cpu:0" ? "-Gpu.*" : all_but_the_cpus_own);
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new FreshStart);
  return RUN_ALL_TESTS();
}

// A failed allocation has to reach Candor, which reports it, and not end in AddressSanitizer.
extern "C" const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  return "allocator_may_return_null=1";
}

// oneDNN is not instrumented, so ThreadSanitizer sees its allocations but not the guards of its
// function-local statics, and would take their first use for a race.
extern "C" const char*
__tsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  return "called_from_lib:libdnnl.so\n";
}

// LLVM's OpenMP loses a block whenever its team grows.
extern "C" const char*
__lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  return "leak:libomp.so\n";
}
