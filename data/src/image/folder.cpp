#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/paths.h"
#include "base/report.h"
#include "candor/device.h"
#include "candor/images.h"
#include "candor/ops.h"
#include "class_folders.h"
#include "runtime/tensor_data.h"

namespace candor {

using namespace detail;

namespace {

/// Calls `body(i)` on all the threads. Whatever their timing, it throws what the lowest i threw.
template <class Body>
void for_each_in_parallel(std::int64_t count, Body body) {
  std::atomic<std::int64_t> failed_at = count;
  std::exception_ptr failure;
  const Site site = thread_state.site;
  const int threads = count > 1 ? num_threads() : 1;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (std::int64_t i = 0; i < count; ++i) {
    if (i > failed_at) continue;
    try {
      const SiteScope scope(site);
      body(i);
    } catch (...) {
#pragma omp critical(candor_first_failure)
      if (i < failed_at) {
        failed_at = i;
        failure = std::current_exception();
      }
    }
  }
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const Error& error) {
    fail(
        error.diagnostics().front());  // Again, so that it is this thread's step that is abandoned.
  }
}

bool is_bad_file(const Error& error) {
  return error.code().starts_with("file-") || error.code() == "image-too-large";
}

Tensor load_listed(const std::string& file, const ImageOptions& options) try {
  return load_image(file, options);
} catch (const Error& error) {
  Diagnostic fault = error.diagnostics().front();
  if (!is_bad_file(error) || fault.message.find(file) == std::string::npos) throw;
  fault.fix += "; or set .skip_bad_files = true, to leave all such files out";
  fail(fault);
}

class FolderDecoder {
 public:
  /// Decodes the first image, which gives the shape, and shows up bad options at once.
  FolderDecoder(const std::vector<std::string>& files, const ImageOptions& options)
      : options_(options), where_(thread_state.site.where) {
    const Tensor first = load_listed(files.front(), options);
    shape_ = first.shape();
    dtype_ = first.dtype();
    // Absolute, as the program may change its folder between now and the last batch.
    const std::filesystem::path here = std::filesystem::absolute(".").parent_path();
    files_.reserve(files.size());
    for (const std::string& file : files) files_.push_back(text_of(here / path_of(file)));
  }

  Batch decode(const Batch& rows) const {
    const OpScope scope("load_image_folder", where_);
    const std::span<const std::int32_t> numbers = file_numbers(rows.x);
    const Shape shape = rows.x.rank() == 0 ? shape_ : shape_.inserted(0, std::ssize(numbers));
    const Tensor images = make_tensor(shape, dtype_, [&](std::span<std::byte> pixels) {
      for_each_in_parallel(std::ssize(numbers), [&](std::int64_t i) {
        const Tensor image = load_alike(files_[numbers[i]]);
        std::ranges::copy(bytes_of(image), pixels.begin() + i * bytes_of(image).size());
      });
    });
    return {images, rows.y, rows.sample_weight};
  }

 private:
  std::span<const std::int32_t> file_numbers(const Tensors& x) const {
    const auto is_file = [&](std::int32_t i) { return i >= 0 && i < std::ssize(files_); };
    if (x.count() == 1 && x.dtype() == DType::int32 && x.rank() <= 1 &&
        std::ranges::all_of(values_of<std::int32_t>(x), is_file)) {
      return values_of<std::int32_t>(x);
    }
    fail({.code = "invalid-argument",
          .message = fmt::format("decode takes rows of its folder's index, whose x is int32 file "
                                 "numbers below {}",
                                 files_.size()),
          .fix = "write Dataset(folder.index).shuffle().batch(32).map(folder.decode)"});
  }

  Tensor load_alike(const std::string& file) const {
    Tensor image = load_listed(file, options_);
    if (image.shape()[2] != shape_[2] || image.dtype() != dtype_) {
      fail({.code = "ragged-batch",
            .message = fmt::format("'{}' is {} {}, but '{}' is {} {}", file, image.dtype(),
                                   image.shape(), files_.front(), dtype_, shape_),
            .fix = "for ColorMode::raw, save all with the same channels and depth"});
    }
    if (image.shape() == shape_) return image;
    fail({.code = "ragged-batch",
          .message = fmt::format("'{}' is {}, but '{}' is {}", file, image.shape(), files_.front(),
                                 shape_),
          .fix = "set .image_size, so that all are resized to it"});
  }

  ImageOptions options_;
  Shape shape_;
  DType dtype_ = DType::uint8;
  Location where_;
  std::vector<std::string> files_;
};

FileKinds picture_kinds(bool all_formats) {
  // Those that are always listed, then those that can be, and then those that cannot be read.
  static constexpr auto endings = std::to_array<std::string_view>(
      {".png",  ".jpg",  ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".heic",
       ".heif", ".avif", ".jp2",  ".jxl",  ".ppm", ".pgm", ".pbm",  ".tga", ".exr",  ".dcm"});
  const std::size_t listed = all_formats ? 9 : 4;
  return {std::span(endings).first(listed), std::span(endings).subspan(listed),
          all_formats
              ? "convert them to PNG"
              : "set .all_formats = true for BMP, GIF, WebP and TIFF, and convert others to PNG",
          true};
}

/// Empty if the file can be read.
std::string fault_of_picture(const std::string& file, const ImageOptions& options) try {
  load_image(file, {.color_mode = options.color_mode});
  return {};
} catch (const Error& error) {
  if (!is_bad_file(error)) throw;
  return error.diagnostics().front().message;
}

/// The classes keep their numbers.
void drop_bad_pictures(ClassListing& listing, const ImageOptions& options) {
  std::vector<std::string> faults(listing.files.size());
  for_each_in_parallel(std::ssize(faults), [&](std::int64_t i) {
    faults[i] = fault_of_picture(listing.files[i], options);
  });
  const std::vector<std::string> files = std::exchange(listing.files, {});
  const std::vector<std::int32_t> labels = std::exchange(listing.labels, {});
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!faults[i].empty()) continue;
    listing.files.push_back(files[i]);
    listing.labels.push_back(labels[i]);
  }
  std::erase(faults, "");
  if (faults.empty()) return;
  const std::string message =
      fmt::format("{} of {} cannot be read", faults.size(), count_of(files.size(), "picture"));
  faults.resize(std::min<std::size_t>(faults.size(), 10));
  const std::string fix = "replace, convert or remove them";
  if (listing.files.empty()) {
    fail({.code = "data-exhausted", .message = message, .facts = faults, .fix = fix});
  }
  warn({.code = "skipped-files",
        .message = message + ", and so are left out",
        .facts = faults,
        .fix = fix});
}

}  // namespace

ImageFolder load_image_folder(const std::string& folder, const ImageFolderOptions& options,
                              Location where) {
  const OpScope scope("load_image_folder", where);
  const ImageOptions reading{options.color_mode,
                             options.image_size,
                             options.interpolation,
                             options.antialias,
                             options.apply_exif_orientation,
                             options.apply_gamma};
  ClassListing listing =
      list_class_folders(folder, picture_kinds(options.all_formats), options.class_names);
  if (options.skip_bad_files) drop_bad_pictures(listing, reading);
  const auto decoder = std::make_shared<const FolderDecoder>(listing.files, reading);
  const std::int64_t count = std::ssize(listing.files);
  const Batch index{materialize(Tensors(arange(count))), labels_of(listing, folder)};
  return {std::move(listing.class_names), std::move(listing.files), index,
          [decoder](const Batch& rows) { return decoder->decode(rows); }};
}

}  // namespace candor
