// The real weights, from the hub or its cache. timm_reference.py prints the expected values.

#include <candor/resnet.h>

#include "support/support.h"

namespace candor::test {
namespace {

Tensor reference_pixels() {
  std::vector<std::uint8_t> values;
  for (int y = 0; y < 64; ++y) {
    for (int x = 0; x < 56; ++x) {
      for (int c = 0; c < 3; ++c) {
        values.push_back((5 * y + 3 * x * (c + 1) + x * y / 4 + 80 * c) % 256);
      }
    }
  }
  return {values, {1, 64, 56, 3}};
}

template <class Network>
void expect_every_50th_logit(const std::string& weights, const std::vector<float>& expected) try {
  const Tensor pixels = reference_pixels();
  const Network network(pixels.shape().without(0),
                        {.weights = weights, .classifier_activation = "linear"});
  EXPECT_THAT(slice(network.predict(pixels), {{}, {.step = 50}}).to_vector(),
              ::testing::Pointwise(::testing::FloatNear(1e-3F), expected));
} catch (const Error& error) {
  if (error.code() != "download-failed" && error.code() != "not-in-build") throw;
  GTEST_SKIP() << error.what();
}

TEST(Pretrained, ResNet18MatchesTimm) {
  expect_every_50th_logit<ResNet18>(
      "timm/resnet18.a1_in1k",
      {-7.403953,  -14.617682, -17.666752, -8.953191, -0.910155,  -7.479237, -7.151813,
       -10.853347, -0.764412,  -13.437621, -6.636672, -4.754143,  -4.303202, 4.664129,
       -9.743374,  -2.770458,  -11.626229, -7.595119, -14.340569, -3.356324});
}

TEST(Pretrained, ResNet50MatchesTimm) {
  expect_every_50th_logit<ResNet50>(
      "imagenet",
      {-11.688702, -18.197613, -13.003643, -14.816280, -11.584609, -11.513093, -10.953339,
       -14.370886, -8.691835,  -17.971928, -14.360589, -6.844657,  -8.079495,  0.786559,
       -6.226412,  -9.220388,  -16.542795, -8.264322,  -5.773356,  -8.299183});
}

}  // namespace
}  // namespace candor::test
