#include "class_folders.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "base/paths.h"
#include "base/report.h"
#include "provenance.h"

namespace candor::detail {
namespace {

namespace fs = std::filesystem;

/// Such as .DS_Store, and the "._cat.png" that macOS leaves in archives.
bool is_hidden(const fs::path& path) {
  const std::string name = text_of(path.filename());
  return name.starts_with('.') || name == "__MACOSX";
}

using Endings = std::span<const std::string_view>;

bool has_ending(const fs::path& path, Endings endings) {
  std::string name = text_of(path.filename());
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  return std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

struct FolderContents {
  std::map<std::string, std::vector<std::string>> classes;  ///< The files of each.
  std::map<std::string, std::size_t> passed_over;           ///< How many of each kind.
  std::vector<std::string> lost_classes;                    ///< They have only such files.
};

void add_subfolder(const fs::path& folder, const FileKinds& kinds, FolderContents& contents) {
  std::vector<std::string> files;
  bool passes_over = false;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (is_hidden(path)) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() && fs::is_directory(path, ignored)) {
      ++contents.passed_over["linked folder"];
      passes_over = true;
    } else if (has_ending(path, kinds.endings) && !entry->is_directory() && !entry->is_other()) {
      files.push_back(text_of(path));
    } else if (has_ending(path, kinds.similar_endings)) {
      ++contents.passed_over[text_of(path.extension()) + " file"];
      passes_over = true;
    }
  }
  std::ranges::sort(files);
  if (!files.empty()) {
    contents.classes[text_of(folder.filename())] = std::move(files);
  } else if (passes_over) {
    contents.lost_classes.push_back(text_of(folder.filename()));
  }
}

/// A subfolder with no file to list is no class.
FolderContents contents_of_folder(const std::string& folder, const FileKinds& kinds) try {
  FolderContents contents;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_of(folder))) {
    if (!is_hidden(entry.path()) && entry.is_directory()) {
      add_subfolder(entry.path(), kinds, contents);
    }
  }
  std::ranges::sort(contents.lost_classes);
  return contents;
} catch (const fs::filesystem_error& error) {
  const bool missing = error.code() == std::errc::no_such_file_or_directory;
  fail({.code = missing ? "file-missing" : "file-unreadable",
        .message = fmt::format("the folder '{}' cannot be listed: {}",
                               error.path1().empty() ? folder : text_of(error.path1()),
                               error.code().message()),
        .fix = "give the path of a readable folder that has a subfolder for each class"});
}

Diagnostic passed_over_files(const std::string& folder, const FileKinds& kinds,
                             const FolderContents& contents) {
  std::vector<std::string> counts;
  counts.reserve(contents.passed_over.size());
  for (const auto& [kind, count] : contents.passed_over) counts.push_back(count_of(count, kind));
  Diagnostic finding{
      .code = "skipped-files",
      .message = fmt::format("these in '{}' are passed over: {}", folder, fmt::join(counts, ", ")),
      .fix = std::string(kinds.advice)};
  if (!contents.lost_classes.empty()) {
    finding.facts.push_back("so these classes are lost: " + list_of(contents.lost_classes));
  }
  if (contents.passed_over.contains("linked folder")) {
    finding.facts.emplace_back(
        "inside a class, links to files are followed, but not links to folders");
  }
  return finding;
}

}  // namespace

ClassListing list_class_folders(const std::string& folder, const FileKinds& kinds,
                                const std::vector<std::string>& class_names) {
  const FolderContents contents = contents_of_folder(folder, kinds);
  const auto& classes = contents.classes;
  if (classes.empty()) {
    const Endings endings = kinds.endings;
    Diagnostic error{
        .code = "data-exhausted",
        .message = fmt::format("no subfolder of '{}' has a {} or {} file", folder,
                               fmt::join(endings.first(endings.size() - 1), ", "), endings.back()),
        .fix = fmt::format("put each class's files in a subfolder of its own, as in cats/1{}",
                           endings.front())};
    if (!contents.passed_over.empty()) {
      error.facts = {passed_over_files(folder, kinds, contents).message};
      error.fix = kinds.advice;
    }
    fail(error);
  }
  if (kinds.warns_of_any ? !contents.passed_over.empty() : !contents.lost_classes.empty()) {
    warn(passed_over_files(folder, kinds, contents));
  }
  ClassListing listing{class_names, {}, {}};
  for (const auto& [name, files] : classes) {
    if (class_names.empty()) listing.class_names.push_back(name);
    const auto known = std::ranges::find(listing.class_names, name);
    if (known == listing.class_names.end()) {
      fail(
          {.code = "unknown-category",
           .message = fmt::format("'{}' has the class '{}', which class_names lacks", folder, name),
           .facts = {fmt::format("the names are: {}", fmt::join(class_names, ", "))},
           .fix = "rename or remove the subfolder, or add the class before training"});
    }
    listing.files.insert(listing.files.end(), files.begin(), files.end());
    listing.labels.resize(listing.files.size(), known - listing.class_names.begin());
  }
  return listing;
}

Tensor labels_of(const ClassListing& listing, const std::string& folder) {
  return with_numbering(Tensor(listing.labels, {std::ssize(listing.labels)}),
                        std::make_shared<Numbering>(Numbering{folder, "", listing.class_names}));
}

}  // namespace candor::detail
