#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "candor/dataset.h"
#include "candor/record.h"

// `x` is the numeric features as one float32 tensor (rows, features), then an int32 tensor (rows)
// for each categorical feature. `y` is laid out alike, but a single numeric label is (rows).
// Column names match whatever their letter case and the spaces around them.

namespace candor {

/// The categories of each categorical column. A category's class number is its position.
using Vocabularies = Record<std::vector<std::string>>;

/// What an empty cell, or one such as NA, does in a column that is used.
enum class MissingValues {
  error,
  drop_row,
  fill,  ///< With `fill_value`, or the category "". A row that lacks a label is dropped.
  /// With the latest value above it, in labels too, so that a series keeps all its steps. Rows are
  /// dropped until each column has had a value.
  forward_fill,
};

struct CsvOptions {
  std::vector<std::string> features{};  ///< By default, every column that is not named below.
  std::vector<std::string> labels{};
  /// The columns that hold categories. Each is a feature, in this order, unless it is a label.
  std::vector<std::string> categorical{};
  std::vector<std::string> exclude{};  ///< Left out of the features.
  DType label_dtype = DType::float32;  ///< Of numeric labels: float32 or int32.
  /// Those of another file, to number this one's categories alike. Any other category is an error.
  Vocabularies vocabularies{};

  MissingValues missing = MissingValues::error;
  double fill_value = 0;
  std::vector<std::string> missing_markers{"NA",  "N/A",  "n/a",  "#N/A", "NaN",
                                           "nan", "NULL", "null", "?"};

  // These three are worked out from the file when they are 0.
  char delimiter = 0;
  char decimal = 0;              ///< '.' or ','. The other may group thousands.
  std::int64_t header_line = 0;  ///< Counted from 1. Lines above it are skipped.
  /// For a file with no header, or in place of the one on `header_line`.
  std::vector<std::string> column_names{};

  /// Lets a numeric label be a feature too, for a series whose past is to tell its future.
  bool labels_are_features = false;
  char comment = 0;  ///< Lines that start with it, as with '#', are skipped.
};

/// A whole table in memory, and what its columns were.
struct CsvTable {
  Batch rows;
  std::vector<std::string> numeric_features;  ///< The columns of the first tensor of `x`.
  /// Sorted by value if all are numbers, and otherwise by their bytes. Given ones keep their order.
  Vocabularies vocabularies;
  std::int64_t dropped_rows = 0;  ///< For their missing values.
};

/// As CsvTable, with an element for each row.
struct CsvStream {
  Dataset rows;
  std::vector<std::string> numeric_features;
  Vocabularies vocabularies;
  std::int64_t dropped_rows = 0;
};

/// Reads a UTF-8 table, plain or gzipped, whose rows are up to 16 MiB long.
CsvTable load_csv(const std::string& path, const CsvOptions& options = {},
                  Location where = Location::current());

/// For a file that is larger than memory. It is scanned now, to check every cell, count the rows
/// and collect the categories, and is read again on each pass. Give `shuffle` a buffer size.
CsvStream stream_csv(const std::string& path, const CsvOptions& options = {},
                     Location where = Location::current());

}  // namespace candor
