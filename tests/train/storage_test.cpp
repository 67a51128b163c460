#include <fmt/format.h>

#include <csignal>
#include <fstream>
#include <numeric>

#include "base/dtypes.h"
#include "storage/model_file.h"
#include "support/support.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

namespace candor::test {
namespace {

class Storage : public testing::Test {
 protected:
  std::string path(const std::string& name = "model.safetensors") const {
    return folder.path() / name;
  }

  /// Saves and loads, and expects the same structure and, in training and inference, the same
  /// outputs.
  Model round_trip(const Model& model, const Tensors& x) const {
    model.save(path());
    Model loaded = load_model(path());
    EXPECT_EQ(output_of([&] { loaded.summary(); }), output_of([&] { model.summary(); }));
    EXPECT_EQ(loaded.regularization_loss().item(), model.regularization_loss().item());
    for (const Context& ctx : {inference, training}) {
      const auto outputs = [&](const Model& which) {
        set_seed(5);
        std::vector<std::vector<float>> all;
        for (const Tensor& output : which(x, ctx)) all.push_back(output.to_vector());
        end_step();
        return all;
      };
      EXPECT_EQ(outputs(loaded), outputs(model));
    }
    EXPECT_EQ(flat_weights(loaded), flat_weights(model));
    return loaded;
  }

  /// Saves `model`, and replaces some text in its settings, with a checksum to match.
  void save_altered(const Model& model, const std::string& from, const std::string& to) const {
    model.save(path());
    detail::TensorFile file = detail::read_tensor_file(path());
    for (auto& [key, text] : file.metadata) {
      if (const std::size_t at = text.find(from); at != std::string::npos) {
        text.replace(at, from.size(), to);
      }
    }
    detail::write_tensor_file(path(), file);
  }

  static Model small(int units = 3) {
    return Sequential{Input({2}), Dense(units, {.name = "hidden"}), BatchNorm(), Dense(1)};
  }

  TemporaryFolder folder;
  Dice dice{1};
};

TEST_F(Storage, EveryBuiltInLayerComesBack) {
  const Sequential images{
      Input({9, 8, 4}),
      Rescaling(0.5, 0.25),
      Normalization({.mean = {1, 2, 3, 4}, .variance = {1, 4, 9, 16}, .invert = true}),
      ZeroPadding2D({{1, 2}, {0, 3}}),
      Conv2D(6, {3, 2},
             {.strides = {2, 1},
              .padding = Padding::same,
              .groups = 2,
              .activation = gelu,
              .kernel_regularizer = L1L2(0.1, 0.2)}),
      BatchNorm({.momentum = 0.7, .epsilon = 0.1, .center = false, .gamma_regularizer = "l2"}),
      LeakyReLU(0.1),
      DepthwiseConv2D(2, {.depth_multiplier = 2, .dilation_rate = 2, .use_bias = false}),
      ELU(0.5),
      Conv2DTranspose(3, 3, {.strides = 2, .activation = "tanh"}),
      MaxPool2D(3, {.strides = 2, .padding = Padding::same}),
      UpSampling2D({2, 1}, {Interpolation::bilinear}),
      Cropping2D({{1, 0}, {2, 1}}),
      AveragePool2D({2, 1}),
      Dropout(0.2, {.seed = 1ULL << 63}),
      Reshape({-1, 3}),
      Conv1D(4, 3, {.strides = 2, .padding = Padding::causal, .dilation_rate = 2}),
      LayerNorm({.epsilon = 0.2, .scale = false}),
      ReLU(),
      Softmax(1),
      Activation("selu"),
      Flatten(),
      Dropout(0.3),
      Dense(2, {.bias_initializer = Ones(), .bias_regularizer = L1(0.3)})};
  round_trip(images, dice.tensor({3, 9, 8, 4}));

  const Tensor words = Input({4}, {DType::int32});
  const Tensor picture = Input({4, 4, 3});
  const Tensor pooled = Multiply()(
      {GlobalMaxPool2D()(picture), Flatten()(GlobalAveragePool2D({.keepdims = true})(picture))});
  const Tensor counts = CategoryEncoding({"a", "b", "c"}, {OutputMode::count, "letters"})(words);
  const Model joined(
      {words, picture},
      {Concatenate(1)({Add()({pooled, counts}), Flatten()(Embedding(3, 2)(words))}), counts});
  const Model loaded = round_trip(joined, {dice.labels({2, 4}, 3), dice.tensor({2, 4, 4, 3})});
  EXPECT_THAT(vocabulary_of(loaded.get_layer("letters")), ElementsAre("a", "b", "c"));
}

TEST_F(Storage, BareOpsAndSharedNestedAndFrozenLayersComeBack) {
  const Dense shared(4);
  const Model inner = Sequential{Input({4}), Dense(4), Dropout(0.5)};
  const Variable scale(dice.tensor({4, 4}), {.name = "scale"});
  const Tensor x = Input({4});
  const Tensor deep = inner(gelu(shared(shared(x))), training) + inner(x);
  const Tensor mixed =
      matmul(where(deep > 0, deep, -2 * x), scale) / (1 + variance(x, 1, {.keepdims = true}));
  const Tensor moved = pad(transpose(reshape(mixed, {-1, 2, 2}), {0, 2, 1}), {{}, {1, 0}, {}});
  const Model model(
      x, {softmax(slice(moved, {{}, {.step = -1}}), 1),
          concat({stop_gradient(x), broadcast_to(max(x, 1, {.keepdims = true}), x.shape())}, 1),
          one_hot(argmax(mixed), 4)});
  model.get_layer("sequential/dense").set_trainable(false);
  const Model loaded = round_trip(model, dice.tensor({5, 4}));
  EXPECT_EQ(loaded.trainable_variables().size(), 3);
  EXPECT_FALSE(loaded.get_layer("sequential/dense").trainable());
}

struct Leaky : Module {
  explicit Leaky(const Config& config) : slope(config["slope"].number()) { set_config(config); }
  Tensor call(const Tensor& x, const Context& ctx) override {
    return leaky_relu(dense(x, ctx), slope);
  }

  double slope;
  Dense dense = add("dense", Dense(3));
};

struct Unregistered : Module {
  Tensor call(const Tensor& x, const Context&) override { return x; }
};

TEST_F(Storage, AModuleComesBackOnceItIsRegistered) {
  const Tensor x = dice.tensor({4, 2});
  const Model model(Leaky({{"slope", 0.7}}));
  expect_error("not-built", {"Input"}, [&] { model.save(path()); });
  model(x);
  register_module<Leaky>();
  round_trip(model, x);

  Sequential{Input({2}), Unregistered()}.save(path());
  expect_error("not-registered", {"register_module<Unregistered>()", "model.safetensors"},
               [&] { load_model(path()); });
}

TEST_F(Storage, LayersFromOtherModelsMayShareAName) {
  const Sequential first{Dense(2)};
  const Sequential second{Dense(2), LayerNorm()};
  const Sequential homes{Sequential{first}, Sequential{second}};
  round_trip(Sequential{Input({2}), first, second}, dice.tensor({3, 2})).load_weights(path());
}

template <int factor>
struct Times : Module {
  Tensor call(const Tensor& x, const Context&) override { return x * factor; }
};

TEST_F(Storage, ModulesThatAFileCouldNotTellApartOrWouldSplitAreNamed) {
  register_module<Times<2>>();
  expect_error("duplicate-name", {"Times"}, [] { register_module<Times<3>>(); });
  Leaky leaky({{"slope", 0.1}});
  const Dense inner = leaky.dense;
  const Sequential model{Input({3}), Times<2>(), Times<3>(), std::move(leaky), inner};
  const std::vector<Diagnostic> warnings = warnings_of([&] { model.save(path()); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(warnings[0].facts, ElementsAre(HasSubstr("both named Times"),
                                             HasSubstr("inside a module of yours and outside")));
}

TEST_F(Storage, WhatAFileCannotHoldIsNamedWhenItIsSavedAndTheWeightsAreKept) {
  const auto make = [] {
    return Sequential{Input({2}), Dense(2), Lambda([](const Tensor& x) { return x * 2; })};
  };
  const Model model = make();
  const std::vector<Diagnostic> warnings = warnings_of([&] { model.save(path()); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]), HasSubstr("'lambda' (storage_test.cpp"));
  expect_error("not-loadable", {"'lambda'", "load_weights"}, [&] { load_model(path()); });
  const Model again = make();
  again.load_weights(path());
  EXPECT_EQ(flat_weights(again), flat_weights(model));
}

TEST_F(Storage, TrainingGoesOnFromAFileExactly) {
  const WarningActionScope short_run("batch-norm-lag");
  const Tensor x = dice.tensor({20, 2});
  const Tensor y = dice.labels({20, 1}, 2);
  const FitOptions options{.batch_size = 4, .verbose = 0, .shuffle = false};
  for (const Optimizer& optimizer : std::vector<Optimizer>{
           AdamW({.learning_rate = OneCycle(0.1, 10), .amsgrad = true, .clipnorm = 0.1}),
           SGD({.learning_rate = StepDecay(0.1, 3),
                .momentum = 0.5,
                .nesterov = true,
                .use_ema = true,
                .ema_momentum = 0.5}),
           RMSprop({.learning_rate = CosineDecay(0.1, 5),
                    .momentum = 0.3,
                    .centered = true,
                    .gradient_accumulation_steps = 2}),
           Adagrad({.initial_accumulator_value = 0.3}), Adadelta({.learning_rate = 1, .rho = 0.5}),
           Adam({.beta_1 = 0.5})}) {
    const Model model = small();
    model.compile({.optimizer = optimizer,
                   .loss = BinaryCrossentropy({.from_logits = true, .label_smoothing = 0.1}),
                   .metrics = {"accuracy", AUC({.from_logits = true}), Recall({0.1}).named("hits"),
                               Huber({0.2}), "rmse"}});
    model.fit(x, y, options);
    model.save(path());
    const Model loaded = load_model(path());
    const History expected = model.fit(x, y, options);
    const History actual = loaded.fit(x, y, options);
    ASSERT_EQ(actual.keys(), expected.keys());
    for (const auto& [name, values] : expected) EXPECT_EQ(actual[name], values) << name;
    EXPECT_EQ(flat_weights(loaded), flat_weights(model));
  }
}

TEST_F(Storage, AFileFromTwoReplicasOpensOnOneAndTheReverse) {
  const WarningActionScope short_run("batch-norm-lag");
  const MirroredStrategy two(devices_under_test(2));
  const Tensor x = dice.tensor({8, 40});
  const FitOptions options{.verbose = 0, .shuffle = false};
  for (const auto& [first, second] :
       {std::pair<Strategy, Strategy>(two, {}), std::pair<Strategy, Strategy>({}, two)}) {
    const Model model = first.scope([] {
      return Sequential{Input({40}), Dense(40, {.use_bias = false}),
                        BatchNorm({.synchronized = true})};
    });
    model.compile({.optimizer = Adam({.learning_rate = 0.01}), .loss = "mse"});
    model.fit(x, x, options);
    model.save(path());
    const Model loaded = second.scope([&] { return load_model(path()); });
    EXPECT_EQ(loaded.strategy().num_replicas(), second.num_replicas());
    EXPECT_EQ(flat_weights(loaded), flat_weights(model));
    model.fit(x, x, options);
    loaded.fit(x, x, options);
    EXPECT_THAT(flat_weights(loaded),
                testing::Pointwise(testing::FloatNear(1e-5), flat_weights(model)));
  }
}

TEST_F(Storage, WeightsThatDoNotFitAreListedAndNothingChanges) {
  small().save_weights(path());
  const Sequential other{Input({2}), Dense(4, {.name = "hidden"}), Dense(1), LayerNorm()};
  const std::vector<float> before = flat_weights(other);
  expect_error("weight-mismatch",
               {"2 missing, 4 extra, 3 misshapen", "layer_norm/gamma", "batch_norm/moving_mean",
                "hidden/kernel is (2, 3) in the file but (2, 4) in the model"},
               [&] { other.load_weights(path()); });
  EXPECT_EQ(flat_weights(other), before);
  expect_error("not-loadable", {"no model"}, [&] { load_model(path()); });

  const Sequential unbuilt{Dense(3, {.name = "hidden"}), BatchNorm(), Dense(1)};
  unbuilt.load_weights(path());
  EXPECT_EQ(unbuilt.variables()[0].value().to_vector(),
            load_safetensors(path())["weights/hidden/kernel"].to_vector());
}

TEST_F(Storage, TheOpStepsOfTheFirstReleaseStillReplay) {
  // As it stored a transpose, a slice, a pad, a maximum and a mean of a (batch, 2, 2) input.
  const auto copy = [](const char* op, int input, int offset, const char* shape,
                       const char* steps) {
    return fmt::format(R"({{"op":"strided_{}","dtype":"float32","inputs":[{}],"offset":[{},0],)"
                       R"("shape":{},"steps":[{},[0,0],[0,0],[0,0],[0,0],[0,0]]}},)",
                       op, input, offset, shape, steps);
  };
  const std::string steps = copy("read", 0, 0, "[-1,2,2]", "[4,0],[1,0],[2,0]") +
                            copy("read", 1, 2, "[-1,1,2]", "[4,0],[2,0],[1,0]") +
                            copy("write", 2, 1, "[-1,1,3]", "[3,0],[3,0],[1,0]") +
                            R"({"constant":{"dtype":"float32","shape":[],"values":[1]},"inputs":[]},
      {"op":"map","function":"maximum","dtype":"float32","inputs":[3,4],"shape":[-1,1,3]},
      {"op":"mean","first":1,"last":2,"dtype":"float32","inputs":[5],"shape":[-1,3]})";
  const auto load = [&](const std::string& stored) {
    const std::string inputs = R"("inputs":[{"dtype":"float32","shape":[-1,2,2]}])";
    const std::string model =
        R"({"architecture":{"layers":[{"class":"Functional","name":"functional","config":{)" +
        inputs + R"(,"outputs":[6],"steps":[)" + stored + R"(]}}],"variables":[]},)" + inputs +
        R"(,"frozen_layers":[],"input_ranges":[],"obstacles":[],"trainable":[],"weights":[]})";
    detail::write_tensor_file(path(), {{}, {{"candor.format", "1"}, {"candor.model", model}}});
    return load_model(path());
  };
  const Tensor x({1., 2., 3., 4., 5., 6., 7., 8.}, {2, 2, 2});
  expect_values(load(steps)(x, inference), {1, 2, 4, 1, 6, 8});
  expect_values(round_trip(load(steps), x)(x, inference), {1, 2, 4, 1, 6, 8});
  std::string shifted = steps;
  shifted.replace(shifted.find("[0,0]"), 5, "[1,0]");
  expect_error("index-range", {"leaves its tensor"}, [&] { load(shifted)(x, inference); });
}

TEST_F(Storage, AnEmbeddingMakesAModelFloat64) {
  const Sequential model{Input({2}, {.dtype = DType::int64}),
                         Embedding(4, 3, {.dtype = DType::float64}), Dense(1)};
  for (const Tensor& weight : round_trip(model, Tensor({1, 2}, {1, 2})).get_weights()) {
    EXPECT_EQ(weight.dtype(), DType::float64);
  }
  expect_error("invalid-argument", {"not of the ids"},
               [] { Embedding(4, 3, {.dtype = DType::int32}); });
}

TEST_F(Storage, EveryFlippedBitAndEveryCutIsRefused) {
  Sequential{Input({2}), Dense(1)}.save(path());
  const std::string whole = detail::read_whole_file(path());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^=
        whole[i] == ' ' ? ' ' : 1 << (i % 8);  // The header's padding becomes a zero byte.
    EXPECT_THROW(detail::read_model_file({flipped, "flipped"}), Error) << i;
    EXPECT_THROW(detail::read_model_file({whole.substr(0, i), "cut"}), Error) << i;
  }
}

TEST_F(Storage, SettingsAreCheckedBeforeAnythingIsAllocated) {
  save_altered(small(), "\"units\":3", "\"units\":2000000000");
  expect_error("weight-mismatch", {"(2, 2000000000)"}, [&] { load_model(path()); });
  save_altered(small(), "\"layers\":[0,1,2]", "\"layers\":[0,1,3]");
  expect_error("invalid-config", {"entry 3 of 3"}, [&] { load_model(path()); });
  const Tensor x = Input({4});
  save_altered(Model(x, slice(x, {{}, {1, 4}})), "1,1,1,4,1]", "1,1,1,5,1]");
  expect_error("index-range", {"position 5"}, [&] { load_model(path()); });

  detail::write_tensor_file(path(), {{}, {{"candor.format", "2"}}});
  expect_error("file-format", {"format 2", "newer"}, [&] { load_model(path()); });
  save_safetensors(path(), {});
  expect_error("file-format", {"load_safetensors"}, [&] { load_model(path()); });
  expect_error("file-missing", {"nothing"}, [&] { load_model(path("nothing")); });
}

#ifndef _WIN32
TEST_F(Storage, AWriteThatRunsOutOfRoomLeavesTheEarlierFileWhole) {
  const Model earlier = small();
  earlier.save(path());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{100'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::vector<Diagnostic> errors = errors_of([&] { small(10'000).save(path()); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  ASSERT_EQ(errors.size(), 1);
  EXPECT_THAT(to_string(errors[0]),
              testing::AllOf(HasSubstr("file-unwritable"), HasSubstr("free some space")));
  EXPECT_EQ(flat_weights(load_model(path())), flat_weights(earlier));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  expect_error("file-unwritable", {"directory"}, [&] { earlier.save(folder.path()); });
}
#endif

// Format 1 has to open in every later release. The values were worked out by hand.
TEST_F(Storage, AVersion1FileOpens) {
  const Model model =
      load_model(Path(std::filesystem::path(__FILE__).parent_path()) / "format_1.safetensors");
  // The kernel was (1, 2) and the bias 0.5; then SGD, at the rate 0.125 with momentum 0.5, made one
  // step on x = (1, 1) and y = 0.5, where every gradient is 6.
  const Tensor x = ones({1, 2});
  expect_values(model.predict(x), {0.25 + 1.25 - 0.25});
  EXPECT_EQ(model.optimizer().iterations(), 1);
  // Now every gradient is 1.5, and each weight moves by 0.5 x -0.75 - 0.125 x 1.5.
  model.fit(x, full({1, 1}, 0.5), {.verbose = 0});
  EXPECT_THAT(flat_weights(model), ElementsAre(0.25 - 0.5625, 1.25 - 0.5625, -0.25 - 0.5625));
}

std::string safetensors_of(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

TEST_F(Storage, ReadsOtherProgramsSafetensors) {
  using namespace std::string_literals;
  const auto load = [&](const std::string& entries, const std::string& data) {
    return load_safetensors(
        folder.write("other.safetensors", safetensors_of("{" + entries + "}", data)));
  };
  const Record<Tensor> tensors = load(
      R"("h":{"dtype":"F16","shape":[1],"data_offsets":[0,2]},"b":{"dtype":"BF16","shape":[],"data_offsets":[2,4]},)"
      R"("l":{"dtype":"I64","shape":[1,1],"data_offsets":[4,12]})",
      "\x00\x3e\x20\xc0\xfe\xff\xff\xff\xff\xff\xff\xff"s);
  expect_values(tensors["h"], {1.5});
  expect_values(tensors["b"], {-2.5});
  expect_values(tensors["l"], {-2});
  EXPECT_EQ(tensors["l"].dtype(), DType::int32);
  const Record<Tensor> kept = load_safetensors(path("other.safetensors"), {.keep_dtypes = true});
  EXPECT_EQ(kept["h"].dtype(), DType::float16);
  EXPECT_EQ(kept["b"].dtype(), DType::bfloat16);
  EXPECT_EQ(kept["l"].dtype(), DType::int64);
  expect_values(kept["b"], {-2.5});

  expect_error("file-damaged", {"cut short"}, [&] {
    load(R"("a":{"dtype":"U8","shape":[2000000000],"data_offsets":[0,2000000000]})", "x");
  });
  expect_error("file-damaged", {"overlap"}, [&] {
    load(
        R"("a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]})",
        "x");
  });
  expect_error("file-damaged", {"'a'", "(3)"},
               [&] { load(R"("a":{"dtype":"F32","shape":[3],"data_offsets":[0,4]})", "xxxx"); });
  expect_error("file-format", {"beyond int32", "keep_dtypes"}, [&] {
    load(R"("a":{"dtype":"U32","shape":[],"data_offsets":[0,4]})", "\xff\xff\xff\xff");
  });
  expect_error("file-damaged", {"nests"}, [&] { load("\"a\":" + std::string(100'000, '['), ""); });
}

TEST_F(Storage, TheChecksumHoldsWhenTheSameTensorsAreLaidOutAnew) {
  save_safetensors(path(), {{"b", Tensor(98, DType::uint8)}, {"a", Tensor(97, DType::uint8)}});
  const std::string whole = detail::read_whole_file(path());
  const std::string metadata = whole.substr(8, whole.find('}') - 7);
  const std::string header = metadata + R"(,"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},)"
                                        R"("b":{"dtype":"U8","shape":[],"data_offsets":[1,2]}})";
  const auto load = [&](const char* data) {
    return load_safetensors(folder.write("again", safetensors_of(header, data)));
  };
  expect_values(load("ab")["b"], {98});
  expect_error("file-damaged", {"has changed", "candor.crc32"}, [&] { load("ba"); });
}

TEST_F(Storage, EveryDtypeComesBackAsItWasAndLiesAligned) {
  Record<Tensor> saved;
  for (const DType dtype : detail::all_dtypes) {
    saved.entry(to_string(dtype)) = Tensor({0.1, 1.0, 1e10 + 1}, {3}, dtype);
  }
  save_safetensors(path(), saved);
  const Record<Tensor> loaded = load_safetensors(path());
  for (const auto& [name, tensor] : saved) {
    EXPECT_EQ(loaded[name].dtype(), tensor.dtype());
    EXPECT_EQ(loaded[name].to_vector<double>(), tensor.to_vector<double>());
  }
  EXPECT_THAT(loaded["float64"].to_vector<double>(), ElementsAre(0.1, 1.0, 1e10 + 1));
  const detail::TensorReader file{detail::ByteReader(path())};
  for (const detail::StoredTensor& entry : file.entries()) {
    EXPECT_EQ(entry.begin % size_of(entry.dtype), 0) << entry.name;
  }
}

TEST_F(Storage, AFloat64ModelKeepsEveryBitOfItsWeightsAndState) {
  const auto make = [] {
    const Sequential model{Input({2}, {.dtype = DType::float64}), LayerNorm()};
    model.compile({.optimizer = Adam(), .loss = "mse"});
    return model;
  };
  const Tensor x = cast(dice.tensor({4, 2}), DType::float64);
  const auto train = [&](const Model& model) {
    model.fit(x, x, {.verbose = 0, .shuffle = false});
    EXPECT_EQ(model.get_weights()[0].dtype(), DType::float64);
    return model.get_weights()[0].to_vector<double>();
  };
  const Model model = make();
  train(model);
  model.save(path());
  const std::vector<double> expected = train(model);
  EXPECT_EQ(train(load_model(path())), expected);
  const Model other = make();
  other.load_weights(path(), {.optimizers = true});
  EXPECT_EQ(train(other), expected);
}

TEST_F(Storage, ANameCanBeAsLongAsTheFileSystemAllows) {
  const Model model = small();
  model.save(path(std::string(255, 'n')));
  EXPECT_EQ(flat_weights(load_model(path(std::string(255, 'n')))), flat_weights(model));
  expect_error("file-unwritable", {"shorter"}, [&] { model.save(path(std::string(256, 'n'))); });
}

#ifndef _WIN32
TEST_F(Storage, ValuesAreConvertedAcrossChunks) {
  std::vector<std::int64_t> values(100'000);
  std::iota(values.begin(), values.end(), 0);
  const std::string header = R"({"a":{"dtype":"I64","shape":[100000],"data_offsets":[0,800000]}})";
  const std::uint64_t length = header.size();
  folder.write("wide", std::string(reinterpret_cast<const char*>(&length), 8) + header +
                           std::string(reinterpret_cast<const char*>(values.data()), 800'000));
  expect_close(load_safetensors(path("wide"))["a"], arange(100'000), 0);
}
#endif

/// The most memory that `action` adds to the process's at any time.
double peak_growth_in_mib(const std::function<void()>& action) {
  const auto peak = [] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") continue;
    double kib = 0;
    status >> kib;
    return kib / 1024;
  };
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const double before = peak();
  action();
  return peak() - before;
}

TEST_F(Storage, LoadingTakesMemoryOnlyForWhatIsWanted) {
  constexpr double weights = 36;  // MiB, and twice as much for Adam.
  const Sequential model{Input({3072}), Dense(3072, {.name = "wide"}), Dense(1)};
  model.compile({.optimizer = Adam(), .loss = "mse"});
  model.fit(dice.tensor({1, 3072}), dice.tensor({1, 1}), {.verbose = 0});
  model.save(path());
  EXPECT_LT(peak_growth_in_mib([&] { model.load_weights(path()); }), 1.5 * weights);
  EXPECT_LT(peak_growth_in_mib([&] { model.load_weights(path(), {.skip = {"wide"}}); }),
            0.5 * weights);
  EXPECT_LT(peak_growth_in_mib([&] { load_model(path(), {.compile = false}); }), 2.75 * weights);
  EXPECT_LT(peak_growth_in_mib([&] { load_safetensors(path()); }), 4 * weights);
}

}  // namespace
}  // namespace candor::test
