#pragma once

#include <string>
#include <vector>

#include "candor/dataset.h"
#include "candor/vocabulary.h"

// A text file is UTF-8, plain or gzipped, of up to 1 GiB, and is read into memory. A byte-order
// mark is dropped, and each line end, of any kind, becomes "\n".

namespace candor {

std::string load_text(const std::string& path, Location where = Location::current());

/// Without their ends. Empty lines are kept, but for those after the last text.
std::vector<std::string> load_lines(const std::string& path, Location where = Location::current());

struct TextFolderOptions {
  /// Those of another folder, to number this one's classes alike. Any other class is an error.
  std::vector<std::string> class_names{};
};

/// Labelled texts, all in memory.
struct TextFolder {
  std::vector<std::string> class_names;  ///< Sorted, unless they were given.
  std::vector<std::string> files;        ///< By class, and then sorted.
  std::vector<std::string> texts;        ///< One for each file.
  Tensor labels;                         ///< int32, one for each file.
};

/// Reads a folder that has a subfolder for each class, with .txt or .txt.gz files at any depth.
/// Other files, and hidden ones, are passed over.
TextFolder load_text_folder(const std::string& folder, const TextFolderOptions& options = {},
                            Location where = Location::current());

/// An element for each text, with its ids as `x`, and its row of `labels`, if there are any, as
/// `y`:
///
///     text_dataset(folder.texts, words, folder.labels).shuffle().bucket_by_length(32)
Dataset text_dataset(const std::vector<std::string>& texts, const TextVectorization& vectorization,
                     const Tensors& labels = {}, Location where = Location::current());

}  // namespace candor
