#include <omp.h>

#include <limits>
#include <thread>

#include "base/cores.h"
#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "runtime/tensor_data.h"
#include "support/support.h"

namespace candor::test {
namespace {

const detail::PlanCache& plans() { return detail::plans_of_this_thread(); }

TEST(Plans, AreFoundByStructureAndNotByValues) {
  const auto compute = [](double scale, std::int64_t size) {
    return sum(random_uniform({size}) * 0 + scale).item();
  };
  compute(1, 3);
  const std::uint64_t misses = plans().misses();
  EXPECT_EQ(compute(5, 3), 15);
  EXPECT_EQ(plans().misses(), misses);
  EXPECT_EQ(compute(5, 4), 20);
  EXPECT_EQ(plans().misses(), misses + 1);
}

TEST(Plans, TellApartGraphsThatDifferOnlyInWiringOrAttributes) {
  const Tensor a({1.0, 2.0, 3.0, 4.0}, {2, 2});
  const Tensor b = Tensor({1.0, 1.0, 1.0, 1.0}, {2, 2});
  expect_values(a - b, {0, 1, 2, 3});
  expect_values(a - a, {0, 0, 0, 0});
  expect_values(a + b, {2, 3, 4, 5});
  expect_values(sum(a, 0), {4, 6});
  expect_values(sum(a, 1), {3, 7});
  expect_values(slice(a, {{0, 1}}), {1, 2});
  expect_values(slice(a, {{1, 2}}), {3, 4});
}

TEST(Plans, AreBoundedInNumber) {
  for (std::int64_t size = 1; size <= 100; ++size) EXPECT_EQ(sum(ones({size})).item(), size);
  EXPECT_EQ(plans().size(), detail::PlanCache::capacity);
}

TEST(Plans, ReuseMemoryAlongAChain) {
  Tensor x = ones({64, 64});
  const Tensor w = x / 64;
  for (int i = 0; i < 50; ++i) x = tanh(matmul(x, w));
  sum(x).item();
  constexpr std::size_t one_matrix = sizeof(float) * 64 * 64;
  EXPECT_LT(plans().latest().arena_bytes(), (3 + num_threads()) * one_matrix);  // Each packs `w`.
}

TEST(Step, ComputesWhatIsHeldAndNothingElse) {
  const Tensor held = ones({2}) + 1;
  gather(held, Tensor(99));  // Computing this would fail.
  EXPECT_FALSE(detail::is_computed(held));
  end_step();
  EXPECT_TRUE(detail::is_computed(held));
  EXPECT_TRUE(detail::node_of(held)->inputs.empty());
  expect_values(held, {2, 2});
}

TEST(Step, AFaultIsReportedOnceAndLaterStepsGoOn) {
  const Tensor faulty = gather(ones({2}), Tensor(99));
  expect_error("index-range", {"99"}, [] { end_step(); });
  const Tensor fine = ones({1}) + 1;
  end_step();
  expect_values(fine, {2});
}

TEST(Plans, PackedWeightsAreKeptOnlyUntilTheyAreOverwritten) {
  Dice dice(5);
  for (int trial = 0; trial < 10; ++trial) {
    const Variable weight(dice.tensor({dice.between(1, 200), dice.between(1, 200)}));
    const Tensor x = dice.tensor({dice.between(1, 60), weight.shape()[0]});
    const Tensor y = dice.tensor({x.shape()[0], weight.shape()[1]});
    const SGD optimizer({.learning_rate = 1});
    for (int use = 0; use < 8; ++use) {
      expect_close(matmul(x, weight), sum(expand_dims(x, 2) * weight, 1), 1e-4);
      expect_close(matmul(y, transpose(weight)), sum(expand_dims(y, 1) * weight, 2), 1e-4);
      end_step();
      if (use % 3 == 2) optimizer.apply(grad(sum(square(weight)) / 4, {weight}));
    }
  }
}

TEST(Step, UpdatesInPlaceOnlyWhenNothingHoldsTheOldValue) {
  const Variable v(ones({100}) * 2);
  const SGD optimizer({.learning_rate = 1});
  const auto address = [&] { return detail::bytes_of(v).data(); };
  const auto step = [&] {
    const Tensor loss = sum(v);
    optimizer.apply(grad(loss, {v}));
  };

  const std::byte* first = address();
  step();
  EXPECT_EQ(address() == first, detail::optimizing());

  const Tensor view = reshape(v, {10, 10});
  step();
  const Tensor direct = v;
  step();
  const Variable copy(v.value());
  step();
  expect_close(view, ones({10, 10}));
  expect_close(direct, zeros({100}));
  expect_close(copy, -ones({100}));
  expect_close(v, full({100}, -2));
}

TEST(Step, AWeightThatIsAnotherWeightsGradientIsReadBeforeItChanges) {
  const Variable a(full({40}, 3) + 0);
  const Variable b(full({40}, 5) + 0);
  Gradients swapped({{a, b}, {b, a}});
  SGD({.learning_rate = 1}).apply(std::move(swapped));
  expect_close(a, full({40}, -2));
  expect_close(b, full({40}, 2));
}

TEST(Threads, CanReadOnePendingTensorAtOnce) {
  for (int round = 0; round < 20; ++round) {
    const Tensor shared = ones({1000}) * round;
    std::array<float, 4> totals{};
    {
      std::vector<std::jthread> threads;
      threads.reserve(totals.size());
      for (float& total : totals) {
        threads.emplace_back([&] { total = sum(shared).item() + shared.to_vector()[0]; });
      }
      end_step();
    }
    EXPECT_THAT(totals, ::testing::Each(1001 * round));
  }
}

TEST(Threads, TheHostsSettingsAreLeftAsTheyWere) {
  omp_set_num_threads(3);
  set_num_threads(2);
  sum(exp(ones({1'000'000}))).item();
  EXPECT_EQ(omp_get_max_threads(), 3);
  int flushing = 0;
#pragma omp parallel num_threads(2) reduction(+ : flushing)
  {
    const volatile float smallest = std::numeric_limits<float>::min();
    flushing += smallest / 4 == 0 ? 1 : 0;
  }
  EXPECT_EQ(flushing, 0);
}

TEST(Threads, TheDefaultRespectsCgroupQuotas) {
  const TemporaryFolder root;
  const auto cores = [&](const std::string& groups) {
    return detail::cpu::cgroup_cores(root.write("membership", groups), root.path());
  };
  root.write("cpu.max", "max 100000\n");
  root.write("pod/cpu.max", "250000 100000\n");
  root.write("pod/app/cpu.max", "800000 100000\n");
  root.write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  root.write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cores("0::/\n"), std::nullopt);
  EXPECT_EQ(cores("0::/pod/app\n"), 3);
  EXPECT_EQ(cores("5:memory:/job\n4:cpu,cpuacct:/job\n"), 1);
}

}  // namespace
}  // namespace candor::test
