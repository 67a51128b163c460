#include "support/support.h"

namespace candor::test {
namespace {

using namespace std::string_literals;

class Npy : public ::testing::Test {
 protected:
  static std::string npy(const std::string& header, const std::string& values, char version = 1) {
    const std::string start = "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size() + 1);
    return start + std::string(version == 1 ? 1 : 3, '\0') + header + '\n' + values;
  }
  static std::string header(const std::string& type, const std::string& shape,
                            const std::string& fortran = "False") {
    return "{'descr': '" + type + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
  }

  Tensor load(const std::string& bytes) const { return load_npy(folder.write("a.npy", bytes)); }

  void expect_refused(const std::string& bytes, const std::string& fact,
                      const char* code = "file-damaged") const {
    expect_error(code, {"a.npy", fact}, [&] { load(bytes); });
  }

  TemporaryFolder folder;
};

TEST_F(Npy, KeepsWideAndNarrowTypesIfAsked) {
  const auto kept = [&](const std::string& type, const std::string& value) {
    return load_npy(folder.write("a.npy", npy(header(type, "()"), value)), {.keep_dtype = true});
  };
  EXPECT_EQ(kept(">f8", "\x3f\xb9\x99\x99\x99\x99\x99\x9a").item<double>(), 0.1);
  EXPECT_EQ(kept("<i8", "\x01\0\0\0\0\0\0\x40"s).item<std::int64_t>(), (1LL << 62) + 1);
  EXPECT_EQ(kept("<f2", "\0\xbe"s).dtype(), DType::float16);
  EXPECT_EQ(kept("<f2", "\0\xbe"s).item(), -1.5);
  EXPECT_EQ(kept("<i2", "\xfe\xff").dtype(), DType::int32);
}

TEST_F(Npy, ReadsEveryTypeInEitherByteOrder) {
  const auto expect_read = [&](const std::string& type, const std::string& little_endian,
                               DType dtype, double value) {
    SCOPED_TRACE(type);
    const std::string big_endian(little_endian.rbegin(), little_endian.rend());
    for (const Tensor& scalar : {load(npy(header("<" + type, "()"), little_endian)),
                                 load(npy(header(">" + type, "()"), big_endian))}) {
      EXPECT_EQ(scalar.dtype(), dtype);
      EXPECT_EQ(scalar.rank(), 0);
      EXPECT_EQ(scalar.item<double>(), value);
    }
  };
  expect_read("b1", "\x02", DType::boolean, 1);
  expect_read("u1", "\xfe", DType::uint8, 254);
  expect_read("i1", "\xfe", DType::int32, -2);
  expect_read("u2", "\xfe\xff", DType::int32, 65'534);
  expect_read("i2", "\xfe\xff", DType::int32, -2);
  expect_read("u4", "\xff\xff\xff\x7f", DType::int32, 2'147'483'647);
  expect_read("i4", "\x01\0\0\x01"s, DType::int32, 16'777'217);
  expect_read("u8", "\x07\x01\0\0\0\0\0\0"s, DType::int32, 263);
  expect_read("i8", "\xfd\xff\xff\xff\xff\xff\xff\xff", DType::int32, -3);
  expect_read("f2", "\0\xbe"s, DType::float32, -1.5);
  expect_read("f4", "\0\0\xc0\x3f"s, DType::float32, 1.5);
  expect_read("f8", "\0\0\0\0\0\0\x04\xc0"s, DType::float32, -2.5);
}

TEST_F(Npy, ReadsEveryVersionAndBothOrders) {
  for (const char version : {1, 2, 3}) {
    expect_close(load(npy(header("|u1", "(2, 3)"), "\1\2\3\4\5\6", version)),
                 Tensor({1, 2, 3, 4, 5, 6}, {2, 3}));
  }
  expect_close(load(npy(header("|u1", "(2, 1, 3)", "True"), "\1\2\3\4\5\6")),
               Tensor({1, 3, 5, 2, 4, 6}, {2, 1, 3}));
  EXPECT_EQ(load(npy(header("<f4", "(0, 5)", "True"), "")).shape(), (Shape{0, 5}));
  expect_values(load(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", "\1\2")), {1, 2});
}

TEST_F(Npy, ReadsMoreThanOnePiece) {
  std::string values(70'000, '\0');
  values.back() = 9;
  expect_values(slice(load(npy(header("|u1", "(70000,)"), values)), {{-2}}), {0, 9});
}

TEST_F(Npy, RefusesWhatATensorCannotHold) {
  expect_refused(npy(header("|O", "(1,)"), "pickle"), "Python objects", "file-format");
  expect_refused(npy(header("<c8", "(1,)"), "12345678"), "'<c8'", "file-format");
  expect_refused(npy(header("", "(1,)"), ""), "the type ''", "file-format");
  expect_refused(npy("{'descr': [('a', '<f4')], 'shape': (1,)}", ""), "structured", "file-format");
  expect_refused(npy(header("<u4", "(1,)"), "\0\0\0\x80"s), "2147483648", "file-format");
  expect_refused(npy(header("|u1", "(1,1,1,1,1,1,1,1,1)"), "\1"), "8 axes", "file-format");
}

TEST_F(Npy, WarnsOfAValueThatBecomesInfinite) {
  const auto said =
      warnings_of([&] { load(npy(header(">f8", "()"), "\xff\xef\xff\xff\xff\xff\xff\xff")); });
  ASSERT_EQ(said.size(), 1);
  EXPECT_THAT(said[0].message, HasSubstr("-1.797"));
}

TEST_F(Npy, EachReaderNamesAnothersFile) {
  const Sequential model{Input({1}), Dense(1)};
  const std::vector<std::pair<std::string, std::string>> files{
      {"\x89HDF\r\n\x1a\n\0 and so on"s, "load_keras_weights"},
      {"PK\3\4\0 archive/data.pkl"s, "safetensors.torch.save_file"},
      {"PK\3\4\0 metadata.json"s, "load_keras"},
      {"PK\3\4\0 x_train.npy"s, "load_npz"},
      {"PK\3\4\0 table.csv"s, "unzip it"},
      {"\x08\x09\x12\x07pytorch", "load_onnx"},
      {"\x89PNG\r\n\x1a\n\0\0"s, "load_image"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"}};
  for (const auto& [bytes, advice] : files) {
    const std::string path = folder.write("file", bytes);
    expect_error("file-format", {advice}, [&] { load_npy(path); });
    expect_error("file-format", {advice}, [&] { load_idx(path); });
    if (CANDOR_CSV) expect_error("csv-layout", {advice}, [&] { load_csv(path); });
    expect_error("file-format", {advice}, [&] { load_text(path); });
    expect_error("file-format", {advice}, [&] { load_model(path); });
    expect_error("file-format", {advice}, [&] { load_pytorch_weights(model, path); });
  }
  EXPECT_EQ(load_text(folder.write("file", "<html>")), "<html>");
  const auto said = warnings_of([&] { model.save(folder.path() / "m.keras"); });
  ASSERT_EQ(said.size(), 1);
  EXPECT_THAT(said[0].fix, HasSubstr("save_keras"));
  expect_error("file-format", {"load_model"}, [&] { load_npy(folder.path() / "m.keras"); });
}

TEST_F(Npy, NamesABadFileWithoutBelievingItsHeader) {
  expect_refused("", "cut short");
  expect_refused("1,2,3\n4,5,6\n", "not a .npy file");
  expect_refused(npy(header("|u1", "()"), "\1", 4), "version 4.0");
  expect_refused("\x93NUMPY\2\0\xff\xff\xff\xff"s, "64 KiB");
  expect_refused(npy("{'descr': '<f4', 'shape': (1,)}", "1234"), "all of");
  expect_refused(npy(header("|u1", "(-1,)"), ""), "a size");
  expect_refused(npy(header("<f8", "(1099511627776,)"), "12345678"), "cut short");
  expect_refused(npy(header("|u1", "(0, 4294967296, 4294967296)"), ""), "limit");
  expect_refused(npy(header("|u1", "(99999999999999999999999,)"), ""), "limit");
  expect_refused(npy(header("|u1", "(1,)"), "\1\2"), "longer");
}

}  // namespace
}  // namespace candor::test
