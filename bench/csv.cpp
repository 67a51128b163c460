// Reads a table once, and prints its rows, the CPU seconds, and the sum of its numeric features.
// compare_csv.py runs it.

#include "candor/csv.h"

#include <ctime>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

namespace {

struct Tally {
  std::int64_t rows = 0;
  double seconds = 0;
  double sum = 0;

  template <class Work>
  auto timed(Work work) {
    const std::clock_t start = std::clock();
    auto result = work();
    seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return result;
  }

  void add(const candor::Batch& batch) {
    const std::vector<float> features = batch.x[0].to_vector();
    rows += batch.x[0].shape()[0];
    sum = std::accumulate(features.begin(), features.end(), sum);
  }
};

/// One pass, as in an epoch. The scan that comes before the first is not timed.
void stream_through(const candor::Dataset& rows, Tally& tally) {
  auto batch = tally.timed([&] { return rows.batch(4096).begin(); });
  for (; batch != rows.end(); tally.timed([&] { return &++batch; })) tally.add(*batch);
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() < 3 || (words[0] != "load" && words[0] != "stream")) {
    std::cerr << "usage: candor_bench_csv load|stream FILE LABEL [CATEGORICAL_COLUMN...]\n";
    return 2;
  }
  const candor::CsvOptions options{.labels = {words[2]},
                                   .categorical = {words.begin() + 3, words.end()},
                                   .missing = candor::MissingValues::drop_row};
  Tally tally;
  if (words[0] == "load") {
    tally.add(tally.timed([&] { return candor::load_csv(words[1], options).rows; }));
  } else {
    stream_through(candor::stream_csv(words[1], options).rows, tally);
  }
  std::cout << tally.rows << ' ' << tally.seconds << ' ' << std::setprecision(12) << tally.sum
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
