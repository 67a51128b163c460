// Gives Candor's preflight report on a model and data from Python, and trains nothing.

#include <candor/candor.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

using namespace candor;

int main(int argc, char** argv) try {
  std::string model_path;
  std::string x_path;
  std::string y_path;
  FitOptions options{.batch_size = 32};
  bool as_json = false;
  CLI::App app(
      "Checks a compiled Keras model against its training data. Exits with 1 on an error.");
  app.option_defaults()->always_capture_default();
  app.add_option("model", model_path, "From model.save(\"model.keras\")")->required();
  app.add_option("x", x_path, "The inputs, from numpy.save")->required();
  app.add_option("y", y_path, "The targets, from numpy.save")->required();
  app.add_option("--batch-size", options.batch_size, "As you give it to fit");
  app.add_option("--epochs", options.epochs, "As you give it to fit");
  app.add_option("--validation-split", options.validation_split, "As you give it to fit");
  app.add_flag("--json", as_json, "Print the findings as JSON");
  CLI11_PARSE(app, argc, argv);

  const Model model = load_keras(model_path);
  const std::vector<Diagnostic> findings = model.check(load_npy(x_path), load_npy(y_path), options);
  if (as_json) {
    std::cout << to_json(findings) << '\n';
  } else {
    for (const Diagnostic& finding : findings) std::cout << to_string(finding) << '\n';
    if (findings.empty()) std::cout << "no mistakes found\n";
  }
  return std::ranges::count(findings, Severity::error, &Diagnostic::severity) > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
