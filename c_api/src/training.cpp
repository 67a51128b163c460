#include "model_handle.h"
#include "options.h"

using namespace candor;
using namespace candor::detail::c;

struct candor_logs {
  History history;
  std::vector<std::string> names = history.keys();
};

namespace {

History as_history(const Logs& logs) {
  History history;
  for (const auto& [name, value] : logs) history.entry(name) = {value};
  return history;
}

/// Runs `work`, and keeps what it returns if `logs` asks for that.
template <class Work>
candor_error* logged(const char* function, candor_logs** logs, Work work) {
  if (logs != nullptr) *logs = nullptr;
  return guarded(function, [&] {
    History history = work();
    if (logs != nullptr) *logs = new candor_logs{std::move(history)};
  });
}

}  // namespace

candor_error* candor_model_compile(candor_model* model, const candor_choice* optimizer,
                                   const candor_choice* losses, size_t loss_count,
                                   const candor_choice* metrics, size_t metric_count) {
  return guarded(__func__, [&] {
    CompileOptions options{.optimizer = optimizer_of(*given(optimizer, "optimizer"))};
    for (const candor_choice& loss : given(losses, loss_count, "losses")) {
      options.loss.each.push_back(loss_of(loss));
    }
    for (const candor_choice& metric : given(metrics, metric_count, "metrics")) {
      options.metrics.push_back(metric_of(metric));
    }
    model_of(model).compile(std::move(options));
  });
}

candor_error* candor_model_set_learning_rate(candor_model* model, double rate) {
  return guarded(__func__, [&] { model_of(model).optimizer().set_learning_rate(rate); });
}

candor_error* candor_model_train_on_batch(candor_model* model, candor_tensor* const* x,
                                          size_t x_count, candor_tensor* const* y, size_t y_count,
                                          candor_logs** logs) {
  return logged(__func__, logs, [&] {
    return as_history(
        model_of(model).train_on_batch(tensors_of(x, x_count, "x"), tensors_of(y, y_count, "y")));
  });
}

candor_error* candor_model_fit(candor_model* model, candor_tensor* const* x, size_t x_count,
                               candor_tensor* const* y, size_t y_count,
                               const candor_option* options, size_t option_count,
                               candor_logs** logs) {
  return logged(__func__, logs, [&] {
    return model_of(model).fit(tensors_of(x, x_count, "x"), tensors_of(y, y_count, "y"),
                               fit_options(given(options, option_count, "options")));
  });
}

candor_error* candor_model_evaluate(const candor_model* model, candor_tensor* const* x,
                                    size_t x_count, candor_tensor* const* y, size_t y_count,
                                    const candor_option* options, size_t option_count,
                                    candor_logs** logs) {
  return logged(__func__, logs, [&] {
    return as_history(
        model_of(model).evaluate(tensors_of(x, x_count, "x"), tensors_of(y, y_count, "y"),
                                 evaluate_options(given(options, option_count, "options"))));
  });
}

size_t candor_logs_count(const candor_logs* logs) {
  return logs != nullptr ? logs->names.size() : 0;
}

const char* candor_logs_name(const candor_logs* logs, size_t index) {
  return index < candor_logs_count(logs) ? logs->names[index].c_str() : nullptr;
}

candor_error* candor_logs_get(const candor_logs* logs, const char* name, const double** values,
                              size_t* count) {
  return guarded(__func__, [&] {
    const double*& result = cleared(values, "values");
    const std::vector<double>& found = given(logs, "logs")->history[given(name, "name")];
    result = found.data();
    if (count != nullptr) *count = found.size();
  });
}

void candor_logs_free(candor_logs* logs) { delete logs; }
