#ifndef CANDOR_C_API_H
#define CANDOR_C_API_H

// Candor for C99, and for any language that can call C. Link with candor::c, or -lcandor_c.
//
// - A call that can fail returns a candor_error to free, or NULL if all went well. It then leaves
//   its results NULL. No C++ exception ever comes out.
// - What a call is given is copied or used at once, so you keep it. What it makes is yours to
//   free, and each free function takes NULL.
// - Texts and paths are UTF-8. A text or an array that a handle gives lasts as long as the handle.
// - Threads can share handles, but for a predictor. While one trains a model, the others get
//   "model-in-use" from it, and must leave its weights alone.

// NOLINTBEGIN(modernize-*): this is C.
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(CANDOR_BUILDS_C_API)
#define CANDOR_C_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CANDOR_C_API __attribute__((visibility("default")))
#else
#define CANDOR_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// As in "0.2.0".
CANDOR_C_API const char* candor_version(void);

/// A mistake: what is wrong, and how to fix it.
typedef struct candor_error candor_error;

/// Stable and readable, such as "target-shape". This and the next two are of the first mistake.
CANDOR_C_API const char* candor_error_code(const candor_error* error);
CANDOR_C_API const char* candor_error_message(const candor_error* error);
CANDOR_C_API const char* candor_error_fix(const candor_error* error);
/// Every mistake that the call found, with its evidence, ready to print.
CANDOR_C_API const char* candor_error_text(const candor_error* error);
CANDOR_C_API void candor_error_free(candor_error* error);

/// Sends warnings to `handler`, or with NULL to stderr. A warning lasts until the handler returns.
CANDOR_C_API candor_error* candor_set_warning_handler(void (*handler)(const candor_error* warning,
                                                                      void* context),
                                                      void* context);
/// Sends fit's progress to `handler`, or with NULL to stdout.
CANDOR_C_API candor_error* candor_set_output_handler(void (*handler)(const char* text,
                                                                     void* context),
                                                     void* context);
/// `action` is "report", "silence" or "make_fatal".
CANDOR_C_API candor_error* candor_set_warning_action(const char* code, const char* action);

CANDOR_C_API candor_error* candor_set_seed(uint64_t seed);
/// These two are for the calling thread. A device is named as in "cpu:0" and "gpu:0".
CANDOR_C_API candor_error* candor_set_num_threads(int count);
CANDOR_C_API candor_error* candor_set_device(const char* device);

/// One of the constants below. A CANDOR_BOOL takes a byte.
typedef int32_t candor_dtype;
enum {
  CANDOR_FLOAT32 = 0,
  CANDOR_INT32 = 1,
  CANDOR_UINT8 = 2,
  CANDOR_BOOL = 3,
  CANDOR_FLOAT64 = 4,
  CANDOR_INT64 = 5,
  CANDOR_FLOAT16 = 6,
  CANDOR_BFLOAT16 = 7
};
enum { CANDOR_MAX_RANK = 8 };

/// An array that never changes, in row-major order.
typedef struct candor_tensor candor_tensor;

/// Copies `values`, which take `bytes` in all.
CANDOR_C_API candor_error* candor_tensor_create(candor_dtype dtype, const int64_t* shape,
                                                size_t rank, const void* values, size_t bytes,
                                                candor_tensor** tensor);
CANDOR_C_API candor_dtype candor_tensor_dtype(const candor_tensor* tensor);
CANDOR_C_API size_t candor_tensor_rank(const candor_tensor* tensor);
CANDOR_C_API const int64_t* candor_tensor_shape(const candor_tensor* tensor);
CANDOR_C_API const void* candor_tensor_data(const candor_tensor* tensor);
CANDOR_C_API size_t candor_tensor_bytes(const candor_tensor* tensor);
CANDOR_C_API void candor_tensor_free(candor_tensor* tensor);

/// One of C++'s options that is a number, or a bool as 0 or 1: `{"epochs", 5}`.
typedef struct candor_option {
  const char* name;
  double value;
} candor_option;

/// An optimizer, a loss or a metric by its name, such as "adam", and options for it.
typedef struct candor_choice {
  const char* name;
  const candor_option* options;
  size_t option_count;
} candor_choice;

/// "loss" and the metrics by name. Each has one value, or from fit one for each epoch.
typedef struct candor_logs candor_logs;

CANDOR_C_API size_t candor_logs_count(const candor_logs* logs);
/// NULL past the last.
CANDOR_C_API const char* candor_logs_name(const candor_logs* logs, size_t index);
/// `count` may be NULL.
CANDOR_C_API candor_error* candor_logs_get(const candor_logs* logs, const char* name,
                                           const double** values, size_t* count);
CANDOR_C_API void candor_logs_free(candor_logs* logs);

/// A model takes a tensor for each of its inputs, `x`, and trains on one for each output, `y`.
/// Each has an example in each row.
typedef struct candor_model candor_model;

/// Reads a Candor, Keras or ONNX file, whatever its name. It comes compiled if it was saved so.
CANDOR_C_API candor_error* candor_model_load(const char* path, candor_model** model);
/// Writes all of the file or none: for Keras if `path` ends with ".keras", for ONNX with ".onnx",
/// and otherwise for Candor.
CANDOR_C_API candor_error* candor_model_save(const candor_model* model, const char* path);
CANDOR_C_API void candor_model_free(candor_model* model);

CANDOR_C_API size_t candor_model_input_count(const candor_model* model);
CANDOR_C_API size_t candor_model_output_count(const candor_model* model);
/// NULL past the last.
CANDOR_C_API const char* candor_model_input_name(const candor_model* model, size_t index);
CANDOR_C_API const char* candor_model_output_name(const candor_model* model, size_t index);
/// Writes up to CANDOR_MAX_RANK sizes to `shape`, with -1 for the batch and any other open axis.
CANDOR_C_API candor_error* candor_model_describe_input(const candor_model* model, size_t index,
                                                       candor_dtype* dtype, int64_t* shape,
                                                       size_t* rank);

/// Makes a tensor for each output. The one option is batch_size.
CANDOR_C_API candor_error* candor_model_predict(const candor_model* model, candor_tensor* const* x,
                                                size_t x_count, const candor_option* options,
                                                size_t option_count, candor_tensor** outputs,
                                                size_t output_count);

/// Takes one loss for all outputs, or one for each.
CANDOR_C_API candor_error* candor_model_compile(candor_model* model, const candor_choice* optimizer,
                                                const candor_choice* losses, size_t loss_count,
                                                const candor_choice* metrics, size_t metric_count);
CANDOR_C_API candor_error* candor_model_set_learning_rate(candor_model* model, double rate);

/// Makes one update. Here and in fit, `logs` may be NULL.
CANDOR_C_API candor_error* candor_model_train_on_batch(candor_model* model, candor_tensor* const* x,
                                                       size_t x_count, candor_tensor* const* y,
                                                       size_t y_count, candor_logs** logs);
/// The options are batch_size, epochs, verbose, validation_split, shuffle, initial_epoch,
/// steps_per_epoch and validation_freq.
CANDOR_C_API candor_error* candor_model_fit(candor_model* model, candor_tensor* const* x,
                                            size_t x_count, candor_tensor* const* y, size_t y_count,
                                            const candor_option* options, size_t option_count,
                                            candor_logs** logs);
/// The options are batch_size and verbose.
CANDOR_C_API candor_error* candor_model_evaluate(const candor_model* model, candor_tensor* const* x,
                                                 size_t x_count, candor_tensor* const* y,
                                                 size_t y_count, const candor_option* options,
                                                 size_t option_count, candor_logs** logs);

CANDOR_C_API size_t candor_model_weight_count(const candor_model* model);
/// Its path, such as "dense/kernel", with "#2" if an earlier one has the same. NULL past the last.
CANDOR_C_API const char* candor_model_weight_name(const candor_model* model, size_t index);
CANDOR_C_API candor_error* candor_model_get_weight(const candor_model* model, const char* name,
                                                   candor_tensor** value);
CANDOR_C_API candor_error* candor_model_set_weight(candor_model* model, const char* name,
                                                   const candor_tensor* value);
/// Freezes a layer, by its name or path, or with NULL the whole model; or thaws it.
CANDOR_C_API candor_error* candor_model_set_trainable(candor_model* model, const char* layer,
                                                      int trainable);

/// Inference on one float32 input of a fixed shape, for control loops. On a CPU a call allocates
/// nothing. It always uses the model's latest weights, and may outlive its handle.
typedef struct candor_predictor candor_predictor;

CANDOR_C_API candor_error* candor_predictor_create(const candor_model* model,
                                                   const candor_tensor* example,
                                                   candor_predictor** predictor);
/// Writes the first output. Both counts are of floats, and must be exact.
CANDOR_C_API candor_error* candor_predictor_run(candor_predictor* predictor, const float* input,
                                                size_t input_count, float* output,
                                                size_t output_count);
CANDOR_C_API void candor_predictor_free(candor_predictor* predictor);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
