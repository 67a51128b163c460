#include <candor/c_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Usage: from_c FOLDER. It has linear.candor, a Dense layer from 3 inputs to 2. What is expected of
// that is worked out here, in plain loops.

enum { rows = 4, inputs = 3, outputs = 2 };

static const float kernel[inputs][outputs] = {{1, -2}, {0.5F, 0}, {-1, 3}};
static const float x_values[rows][inputs] = {{1, 0, 2}, {-1, 1, 0}, {0.5F, -2, 1}, {0, 1, -1}};
static const float y_values[rows][outputs] = {{1, 0}, {0, 1}, {0.5F, 0.5F}, {-1, 2}};

static candor_tensor* x;
static candor_tensor* y;

static void expect_at(int line, int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

static void succeeds_at(int line, candor_error* error) {
  expect_at(line, error == NULL, candor_error_text(error));
}

static void fails_at(int line, const char* code, const char* words, candor_error* error) {
  expect_at(line, error != NULL, "there was no error");
  const char* text = candor_error_text(error);
  expect_at(line, strcmp(candor_error_code(error), code) == 0 && strstr(text, words), text);
  expect_at(line, *candor_error_message(error) && strstr(text, candor_error_message(error)), text);
  expect_at(line, *candor_error_fix(error) && strstr(text, candor_error_fix(error)), text);
  candor_error_free(error);
}

#define EXPECT(condition) expect_at(__LINE__, condition, #condition)
#define SUCCEEDS(call) succeeds_at(__LINE__, call)
#define FAILS(code, words, call) fails_at(__LINE__, code, words, call)

static candor_tensor* matrix(int64_t height, int64_t width, const void* values) {
  candor_tensor* made;
  SUCCEEDS(candor_tensor_create(CANDOR_FLOAT32, (int64_t[]){height, width}, 2, values,
                                height * width * sizeof(float), &made));
  return made;
}

/// The bias starts at 0.
static float product(int row, int column) {
  float sum = 0;
  for (int i = 0; i < inputs; ++i) sum += x_values[row][i] * kernel[i][column];
  return sum;
}

static candor_model* load(const char* folder, const char* name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.candor", folder, name);
  candor_model* model;
  SUCCEEDS(candor_model_load(path, &model));
  return model;
}

static candor_model* load_linear(const char* folder) {
  candor_model* model = load(folder, "linear");
  candor_tensor* value = matrix(inputs, outputs, kernel);
  SUCCEEDS(candor_model_set_weight(model, "dense/kernel", value));
  candor_tensor_free(value);
  return model;
}

static void expect_products(const candor_model* model) {
  candor_tensor* result;
  SUCCEEDS(candor_model_predict(model, &x, 1, &(candor_option){"batch_size", 3}, 1, &result, 1));
  EXPECT(candor_tensor_dtype(result) == CANDOR_FLOAT32 && candor_tensor_rank(result) == 2);
  EXPECT(candor_tensor_shape(result)[0] == rows && candor_tensor_bytes(result) == sizeof y_values);
  const float* values = candor_tensor_data(result);
  for (int i = 0; i < rows * outputs; ++i) {
    EXPECT(fabs(values[i] - product(i / outputs, i % outputs)) < 1e-6);
  }
  candor_tensor_free(result);
}

static void describes_and_predicts(candor_model* model) {
  EXPECT(candor_model_input_count(model) == 1 && candor_model_output_count(model) == 1);
  candor_dtype dtype;
  int64_t shape[CANDOR_MAX_RANK];
  size_t rank;
  SUCCEEDS(candor_model_describe_input(model, 0, &dtype, shape, &rank));
  EXPECT(dtype == CANDOR_FLOAT32 && rank == 2 && shape[0] == -1 && shape[1] == inputs);
  FAILS("invalid-argument", "below 1", candor_model_describe_input(model, 1, &dtype, shape, &rank));
  EXPECT(strcmp(candor_model_input_name(model, 0), "features") == 0);
  EXPECT(strcmp(candor_model_output_name(model, 0), "dense") == 0);
  EXPECT(candor_model_input_name(model, 1) == NULL && candor_model_output_name(model, 1) == NULL);
  EXPECT(candor_model_weight_count(model) == 2 && candor_model_weight_name(model, 2) == NULL);
  EXPECT(strcmp(candor_model_weight_name(model, 1), "dense/bias") == 0);
  expect_products(model);

  candor_tensor* example = matrix(1, inputs, x_values[0]);
  candor_predictor* predictor;
  SUCCEEDS(candor_predictor_create(model, example, &predictor));
  float action[outputs];
  SUCCEEDS(candor_predictor_run(predictor, x_values[2], inputs, action, outputs));
  EXPECT(fabs(action[1] - product(2, 1)) < 1e-6);
  FAILS("element-count", "output_count",
        candor_predictor_run(predictor, x_values[2], inputs, action, 1));
  candor_predictor_free(predictor);
  candor_tensor_free(example);
}

static void makes_a_step_of_gradient_descent(candor_model* model) {
  const candor_choice sgd = {"sgd", &(candor_option){"learning_rate", 0.1}, 1};
  SUCCEEDS(candor_model_compile(model, &sgd, &(candor_choice){"mse", NULL, 0}, 1, NULL, 0));
  candor_tensor* old;
  SUCCEEDS(candor_model_get_weight(model, "dense/kernel", &old));
  candor_logs* logs;
  SUCCEEDS(candor_model_train_on_batch(model, &x, 1, &y, 1, &logs));

  double loss = 0;
  double gradient[inputs][outputs] = {{0}};
  for (int at = 0; at < rows * outputs; ++at) {
    const int row = at / outputs;
    const int column = at % outputs;
    const double error = product(row, column) - y_values[row][column];
    loss += error * error / (rows * outputs);
    for (int i = 0; i < inputs; ++i)
      gradient[i][column] += 2 * error * x_values[row][i] / (rows * outputs);
  }
  const double* logged;
  SUCCEEDS(candor_logs_get(logs, "loss", &logged, NULL));
  EXPECT(fabs(*logged - loss) < 1e-5);
  candor_tensor* updated;
  SUCCEEDS(candor_model_get_weight(model, "dense/kernel", &updated));
  const float* values = candor_tensor_data(updated);
  for (int i = 0; i < inputs; ++i) {
    for (int j = 0; j < outputs; ++j) {
      EXPECT(fabs(values[i * outputs + j] - (kernel[i][j] - 0.1 * gradient[i][j])) < 1e-5);
    }
  }
  EXPECT(memcmp(candor_tensor_data(old), kernel, sizeof kernel) == 0);
  candor_tensor_free(old);
  candor_tensor_free(updated);
  candor_logs_free(logs);
}

static void count_call(const char* text, void* count) { *(int*)count += *text != '\0'; }

static void fits_and_evaluates(candor_model* model) {
  const candor_choice adam = {"adam", (candor_option[]){{"learning_rate", 0.1}, {"amsgrad", 1}}, 2};
  const candor_choice huber = {"huber", &(candor_option){"delta", 1000}, 1};
  SUCCEEDS(candor_model_compile(model, &adam, &huber, 1, &(candor_choice){"mse", NULL, 0}, 1));
  int printed = 0;
  SUCCEEDS(candor_set_output_handler(count_call, &printed));
  candor_logs* logs;
  SUCCEEDS(candor_model_fit(model, &x, 1, &y, 1, &(candor_option){"epochs", 20}, 1, &logs));
  SUCCEEDS(candor_set_output_handler(NULL, NULL));
  EXPECT(printed >= 20 && candor_logs_count(logs) == 2);
  const double* losses;
  const double* squares;
  size_t epochs;
  SUCCEEDS(candor_logs_get(logs, "loss", &losses, &epochs));
  SUCCEEDS(candor_logs_get(logs, candor_logs_name(logs, 1), &squares, NULL));
  // With so large a delta, Huber's loss is half the square.
  EXPECT(epochs == 20 && losses[19] < losses[0] / 2 && fabs(2 * losses[0] - squares[0]) < 1e-4);

  candor_logs* scores;
  const double* score;
  SUCCEEDS(candor_model_evaluate(model, &x, 1, &y, 1, NULL, 0, &scores));
  SUCCEEDS(candor_logs_get(scores, "loss", &score, NULL));
  EXPECT(*score < losses[0] / 2);
  candor_logs_free(scores);
  candor_logs_free(logs);
}

static void saves_in_each_format(candor_model* model) {
  const char* paths[] = {"from_c.candor", "from_c.keras", "from_c.onnx"};
  const int is_in_build[] = {1, CANDOR_HDF5, CANDOR_ONNX};
  for (int i = 0; i < 3; ++i) {
    if (!is_in_build[i]) {
      FAILS("not-in-build", "-DCANDOR_", candor_model_save(model, paths[i]));
      continue;
    }
    SUCCEEDS(candor_model_save(model, paths[i]));
    candor_model* loaded;
    SUCCEEDS(candor_model_load(paths[i], &loaded));
    expect_products(loaded);
    candor_model_free(loaded);
  }
}

static void names_each_mistake(candor_model* model) {
  candor_model* none = model;
  FAILS("file-missing", "candor_model_load", candor_model_load("no such file", &none));
  EXPECT(none == NULL);
  FAILS("invalid-argument", "'model' is NULL", candor_model_save(none, "x"));
  candor_tensor* made;
  FAILS("element-count", "takes 24",
        candor_tensor_create(CANDOR_FLOAT32, (int64_t[]){2, 3}, 2, kernel, 6, &made));
  FAILS("invalid-argument", "dtype", candor_tensor_create(8, NULL, 0, kernel, 4, &made));
  FAILS("input-shape", "(4, 2)", candor_model_predict(model, &y, 1, NULL, 0, &made, 1));
  FAILS("element-count", "output_count", candor_model_predict(model, &x, 1, NULL, 0, NULL, 0));
  FAILS("not-compiled", "compile", candor_model_train_on_batch(model, &x, 1, &y, 1, NULL));
  FAILS("unknown-name", "dense/kernel", candor_model_get_weight(model, "dense/kernal", &made));
  FAILS("assign-shape", "(3, 2)", candor_model_set_weight(model, "dense/kernel", x));

  const candor_choice mse = {"mse", NULL, 0};
  const candor_choice misspelt = {"adam", &(candor_option){"learningrate", 0.1}, 1};
  FAILS("unknown-name", "learning_rate", candor_model_compile(model, &misspelt, &mse, 1, NULL, 0));
  SUCCEEDS(candor_model_compile(model, &(candor_choice){"adam", NULL, 0}, &mse, 1, NULL, 0));
  FAILS("invalid-argument", "epochs",
        candor_model_fit(model, &x, 1, &y, 1, &(candor_option){"epochs", 1.5}, 1, NULL));
  FAILS("target-shape", "3", candor_model_train_on_batch(model, &x, 1, &x, 1, NULL));
  SUCCEEDS(candor_model_set_trainable(model, "dense", 0));
  FAILS("no-gradient", "", candor_model_train_on_batch(model, &x, 1, &y, 1, NULL));
  expect_products(model);
}

static void note_code(const candor_error* warning, void* code) {
  snprintf(code, 64, "%s", candor_error_code(warning));
}

static void passes_warnings_on(candor_model* model) {
  char code[64] = "";
  SUCCEEDS(candor_set_warning_handler(note_code, code));
  SUCCEEDS(candor_model_compile(model, &(candor_choice){"sgd", NULL, 0},
                                &(candor_choice){"mse", NULL, 0}, 1, NULL, 0));
  candor_tensor* huge = matrix(inputs, outputs, (float[]){1e30F, 1e30F, 0, 0, 0, 0});
  SUCCEEDS(candor_model_set_weight(model, "dense/kernel", huge));
  SUCCEEDS(candor_model_evaluate(model, &x, 1, &y, 1, NULL, 0, NULL));
  EXPECT(strcmp(code, "non-finite") == 0);
  SUCCEEDS(candor_set_warning_handler(NULL, NULL));
  candor_tensor_free(huge);
}

/// The model has two layers named "dense", from 3 inputs to 3 and from those to 2.
static void tells_namesakes_apart(const char* folder) {
  candor_model* model = load(folder, "namesakes");
  candor_tensor* second;
  SUCCEEDS(candor_model_get_weight(model, candor_model_weight_name(model, 2), &second));
  EXPECT(candor_tensor_shape(second)[1] == outputs);
  candor_tensor_free(second);
  candor_model_free(model);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2 && strcmp(candor_version(), CANDOR_VERSION) == 0);
  x = matrix(rows, inputs, x_values);
  y = matrix(rows, outputs, y_values);
  void (*const tests[])(candor_model*) = {describes_and_predicts, makes_a_step_of_gradient_descent,
                                          fits_and_evaluates,     saves_in_each_format,
                                          names_each_mistake,     passes_warnings_on};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) {
    candor_model* model = load_linear(argv[1]);
    tests[i](model);
    candor_model_free(model);
  }
  tells_namesakes_apart(argv[1]);
  candor_tensor_free(x);
  candor_tensor_free(y);
  return 0;
}
