#include <limits>
#include <thread>

#include "base/atomic_file.h"
#include "byte_reader.h"
#include "input_file.h"
#include "support/support.h"
#include "utf8.h"

// What differs between systems and processors has to come out the same.

namespace candor::test {
namespace {

TEST(Platform, WritersOfOneFileTakeTurnsAndLeaveNoDraft) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "file";
  std::vector<std::thread> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 10; ++i) detail::write_atomically(path, std::string(100'000, letter));
    });
  }
  for (std::thread& writer : writers) writer.join();
  const std::string content = detail::read_whole_file(path);
  EXPECT_EQ(content, std::string(100'000, content.at(0)));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Platform, PathsAreUtf8AndBytesStayAsTheyAre) {
  const TemporaryFolder folder;
  const std::string path = folder.path().string() + "/donn\u00E9es/\u732B.bin";
  const std::string bytes =
      "a\r\nb\n\x1A"
      "c";
  detail::write_atomically(path, bytes.substr(0, 3));
  detail::extend_file(path, bytes, 3);
  EXPECT_TRUE(exists(folder.path() / u8"donn\u00E9es" / u8"\u732B.bin"));
  EXPECT_EQ(detail::read_whole_file(path), bytes);
  std::vector<std::uint8_t> read(bytes.size() + 1);
  EXPECT_EQ(detail::InputFile(path).read_some(read), bytes.size());
}

TEST(Platform, KernelsFlushDenormals) {
  const Tensor smallest = full({100'000}, std::numeric_limits<float>::min());
  EXPECT_EQ(max(smallest / 2).item(), 0);
}

TEST(Platform, DecodesUtf8AsTheStandardDefinesIt) {
  std::string_view text = "\x7F\u00E9\u732B\U0010FFFF";
  for (const std::int32_t code : {0x7F, 0xE9, 0x732B, 0x10FFFF}) {
    EXPECT_EQ(detail::take_character(text).code, code);
  }
  // Too long a form, a surrogate, beyond the last, cut short, and with no first byte.
  for (const char* bad :
       {"\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE7\x8C", "\x80"}) {
    text = bad;
    const detail::Character first = detail::take_character(text);
    EXPECT_EQ(first.code, -1);
    EXPECT_EQ(first.bytes.size(), 1);
  }
}

TEST(Platform, APartThatWasLeftOutNamesItsOption) {
  const TemporaryFolder folder;
  const auto expect_part = [](bool is_present, const char* option, const auto& use) {
    if (is_present) return use();
    expect_error("not-in-build", {option, "install lib"}, use);
  };
  expect_part(CANDOR_CSV, "-DCANDOR_CSV=ON",
              [&] { load_csv(folder.write("a.csv", "a,b\n1,2\n")); });
  expect_part(CANDOR_IMAGES, "-DCANDOR_IMAGES=ON",
              [&] { save_png(folder.path() / "a.png", zeros({2, 2}, DType::uint8)); });
  expect_part(CANDOR_TEXT, "-DCANDOR_TEXT=ON", [] { TextVectorization().adapt({"a b"}); });
  expect_part(CANDOR_TENSORBOARD, "-DCANDOR_TENSORBOARD=ON",
              [&] { SummaryWriter(folder.path()).scalar("a", 1, 0); });
}

}  // namespace
}  // namespace candor::test
