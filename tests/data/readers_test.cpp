#include <zlib.h>

#include <fstream>
#include <sstream>

#include "support/support.h"

namespace candor::test {
namespace {

using namespace std::string_literals;

std::string gzipped(const std::string& bytes) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "file.gz";
  gzFile file = gzopen(path.string().c_str(), "wb1");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

constexpr std::size_t record_bytes = 3073;

class Cifar10 : public ::testing::Test {
 protected:
  /// Record 1 has the label 7 and, in row 2 and column 3, the colour (10, 20, 30). All else is 0.
  Cifar10() : file(10'000 * record_bytes, '\0') {
    file[record_bytes] = 7;
    for (std::size_t colour = 0; colour < 3; ++colour) {
      file[record_bytes + 1 + colour * 1024 + 67] = static_cast<char>(10 * (colour + 1));
    }
    zipped = gzipped(file);
    for (const std::string name : {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4",
                                   "data_batch_5", "test_batch"}) {
      folder.write(name + ".bin.gz", zipped);
    }
  }

  void expect_rejected(const std::string& name, const std::string& bytes, const std::string& fact) {
    const std::filesystem::path path = folder.write(name, bytes);
    expect_error("file-damaged", {path.string(), fact}, [&] { load_cifar10(folder.path()); });
  }

  std::string file;
  std::string zipped;
  TemporaryFolder folder;
};

TEST_F(Cifar10, ReadsPlainAndGzippedFilesAlike) {
  remove(folder.path() / "test_batch.bin.gz");
  folder.write("test_batch.bin", file);
  const LabelledImages data = load_cifar10(folder.path());
  EXPECT_EQ(data.train.x.shape(), (Shape{50'000, 32, 32, 3}));
  EXPECT_EQ(data.test.x.dtype(), DType::uint8);
  expect_values(slice(data.train.x, {{40'001, 40'002}, {2, 3}, {3, 4}}), {10, 20, 30});
  expect_values(slice(data.test.x, {{1, 2}, {2, 3}, {3, 4}}), {10, 20, 30});
  expect_values(slice(data.test.y, {{0, 3}}), {0, 7, 0});
}

TEST_F(Cifar10, NamesAMissingShortOrDamagedFile) {
  std::string flipped = zipped;
  flipped[flipped.size() - 6] ^= 1;  // In the checksum.
  expect_rejected("data_batch_1.bin.gz", flipped, "checksum");
  expect_rejected("data_batch_1.bin.gz", zipped.substr(0, zipped.size() / 2), "cut short");
  expect_rejected("data_batch_1.bin.gz", zipped.substr(0, zipped.size() - 4), "cut short");
  expect_rejected("data_batch_1.bin", "", "0 bytes of 30730000");
  expect_rejected("data_batch_1.bin", file.substr(0, 5 * record_bytes), "15365 bytes of 30730000");
  expect_rejected("data_batch_1.bin", file + "x", "longer");
  expect_rejected("data_batch_1.bin", "<html>" + file, "label 60");

  remove(folder.path() / "data_batch_1.bin");
  create_directory(folder.path() / "data_batch_1.bin");
  expect_error("file-unreadable", {"data_batch_1.bin", "directory"},
               [&] { load_cifar10(folder.path()); });
  remove(folder.path() / "data_batch_1.bin");
  folder.write("data_batch_1.bin", "");
  remove(folder.path() / "data_batch_4.bin.gz");
  expect_error("file-missing", {"data_batch_4.bin"}, [&] { load_cifar10(folder.path()); });
}

using RealCifar10 = SharedTest;

TEST_F(RealCifar10, HasItsPublishedCountsAndChannelMeans) {
  const LabelledImages data = load_cifar10(shared() / "data/cifar-10-batches-bin");
  expect_close(sum(one_hot(data.train.y, 10), 0), full({10}, 5000), 0);
  expect_close(sum(one_hot(data.test.y, 10), 0), full({10}, 1000), 0);
  const Tensor sample = slice(data.train.x, {{.step = 20}});
  expect_values(mean(sample, {0, 1, 2}) / 255, {0.4914, 0.4822, 0.4465}, 0.005);
}

TEST(Idx, ReadsEveryTypeBigEndian) {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& bytes) { return load_idx(folder.write("file", bytes)); };
  const std::string pixels = "\0\0\x08\x02\0\0\0\x01\0\0\0\x03\x01\x02\xff"s;
  expect_close(load(pixels), Tensor({1, 2, 255}, {1, 3}));
  expect_close(load(gzipped(pixels)), Tensor({1, 2, 255}, {1, 3}));
  expect_values(load("\0\0\x09\x00\xfe"s), {-2});
  expect_values(load("\0\0\x0b\x00\xfe\xff"s), {-257});
  expect_values(load("\0\0\x0c\x00\x01\0\0\x01"s), {16'777'217}, 0);
  expect_values(load("\0\0\x0d\x00\x3f\xc0\0\0"s), {1.5});
  expect_values(load("\0\0\x0e\x00\xc0\x04\0\0\0\0\0\0"s), {-2.5});
  EXPECT_EQ(load("\0\0\x08\x01\0\0\0\0"s).shape(), Shape{0});
}

TEST(Idx, NamesABadFileWithoutBelievingItsHeader) {
  const TemporaryFolder folder;
  const auto rejects = [&](const std::string& bytes, const std::string& fact) {
    expect_error("file-damaged", {"bad.idx", fact},
                 [&] { load_idx(folder.write("bad.idx", bytes)); });
  };
  rejects("", "cut short");
  rejects("1,2,3,4", "not an IDX file");
  rejects("\0\0\x07\x01"s, "0x07");
  rejects("\0\0\x08\x09"s, "9 axes");
  rejects("\0\0\x08\x02\0\0\0\x01"s, "cut short");
  rejects("\0\0\x0e\x01\xff\xff\xff\xff\x01"s, "9 bytes of 34359738368");
  rejects("\0\0\x08\x02\xff\xff\xff\xff\xff\xff\xff\xff"s, "limit");
  rejects("\0\0\x08\x01\0\0\0\x01\x01\x02"s, "longer");
}

TEST(Idx, LoadsAnMnistFolder) {
  const TemporaryFolder folder;
  const std::string images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02\x01\x02\x03\x04"s;
  for (const std::string split : {"train", "t10k"}) {
    folder.write(split + "-images-idx3-ubyte.gz", gzipped(images));
    folder.write(split + "-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x09\x00"s);
  }
  const LabelledImages data = load_mnist(folder.path());
  expect_close(data.train.x, Tensor({1, 2, 3, 4}, {2, 1, 2, 1}));
  expect_values(data.test.y, {9, 0});
  EXPECT_EQ(data.test.y.dtype(), DType::int32);

  folder.write("t10k-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x01\x09"s);
  expect_error("file-damaged", {"t10k-labels", "(2, 1, 2)", "(1)"},
               [&] { load_mnist(folder.path()); });
}

}  // namespace
}  // namespace candor::test
