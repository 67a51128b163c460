#include "common.h"

#include <CLI/CLI.hpp>

namespace example {

int run(int argc, char** argv, const std::string& purpose, Settings defaults,
        const std::function<void(const Settings&)>& train) try {
  Settings settings = std::move(defaults);
  CLI::App app(purpose);
  const CLI::Range positive(1, 1'000'000'000, "N");
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--data", settings.data, "The data's file or folder")->type_name("PATH");
  app.add_option("--epochs", settings.epochs, "Passes over the training data")->check(positive);
  app.add_option("--limit", settings.limit, "Use only the first N examples")->check(positive);
  app.add_option("--save", settings.save, "Where the model goes, at the end or on Ctrl-C")
      ->type_name("FILE");
  CLI11_PARSE(app, argc, argv);
  train(settings);
  return 0;
} catch (const std::exception& error) {
  // A candor::Error says what is wrong, on which line, and how to fix it.
  std::cerr << error.what() << '\n';
  return 1;
}

candor::Batch first_rows(const candor::Batch& rows, std::int64_t limit) {
  return *candor::Dataset(rows).batch(limit).begin();
}

}  // namespace example
