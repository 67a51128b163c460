// tests/python reads the logs with TensorBoard's own reader.

#include <bit>
#include <cstring>

#include "support/support.h"
#include "tensor_file.h"

namespace candor::test {
namespace {

std::uint32_t masked_crc_by_bits(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

std::vector<std::string> events_in(const std::filesystem::path& folder) {
  const std::string bytes =
      detail::read_whole_file(std::filesystem::directory_iterator(folder)->path());
  const auto word = [&](std::size_t at) {
    std::uint32_t value = 0;
    std::memcpy(&value, &bytes.at(at + 3) - 3, sizeof value);
    return value;
  };
  std::vector<std::string> events;
  for (std::size_t at = 0; at < bytes.size(); at += 16 + word(at)) {
    EXPECT_EQ(word(at + 8), masked_crc_by_bits(bytes.substr(at, 8)));
    events.push_back(bytes.substr(at + 12, word(at)));
    EXPECT_EQ(word(at + 12 + word(at)), masked_crc_by_bits(events.back()));
  }
  return events;
}

TEST(TensorBoardLog, HasAWholeRecordForEachEntry) {
  const TemporaryFolder folder;
  const Sequential model{Input({2}), Dense(1)};
  model.compile({.optimizer = SGD(), .loss = "mse"});
  Dice dice(1);
  const auto picture = [](const Model&) { return ones({2, 2, 3}); };
  model.fit(dice.tensor({16, 2}), dice.tensor({16, 1}),
            {.verbose = 0,
             .callbacks = {TensorBoard(folder.path(), {.histogram_freq = 1, .images = picture})},
             .validation_split = 0.25});
  EXPECT_THAT(events_in(folder.path() / "train"),
              ElementsAre(HasSubstr("brain.Event:2"), HasSubstr("epoch_loss"),
                          HasSubstr("epoch_learning_rate"), HasSubstr("dense/kernel"),
                          HasSubstr("dense/bias"), HasSubstr("\x89PNG")));
  EXPECT_THAT(events_in(folder.path() / "validation"),
              ElementsAre(HasSubstr("brain.Event:2"), HasSubstr("epoch_loss")));
}

TEST(TensorBoardLog, MistakesAreNamed) {
  const TemporaryFolder folder;
  expect_error("file-unwritable", {"plain"}, [&] { SummaryWriter(folder.write("plain", "")); });
  expect_error("input-shape", {"(3, 8, 8)"},
               [&] { SummaryWriter(folder.path()).image("planar", ones({3, 8, 8}), 0); });
}

}  // namespace
}  // namespace candor::test
