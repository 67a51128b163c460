#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>

#include "candor/diagnostics.h"
#include "fuzz.h"

namespace {

/// The path of a file in memory that now holds `bytes`.
std::string file_holding(std::string_view bytes) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw std::system_error(errno, std::generic_category(), "writing the input");
  }
  return fmt::format("/proc/self/fd/{}", file);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::span words = std::span(*arguments, *count).subspan(1);
  const auto corpus = std::ranges::find_if(words, [](const char* word) { return word[0] != '-'; });
  // A file in place of a folder is an input to run again.
  if (corpus == words.end() || std::filesystem::is_regular_file(*corpus)) return 0;
  std::filesystem::create_directories(*corpus);
  int number = 0;
  for (const std::string& seed : candor::fuzz::seeds()) {
    std::ofstream(fmt::format("{}/seed-{}", *corpus, number++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    candor::fuzz::parse({bytes, file_holding(bytes)});
  } catch (const candor::Error& error) {
    if (error.code() == "internal") throw;
  }
  return 0;
}
