#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/platform.h"

namespace candor::detail::platform {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is no address.
HANDLE native(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

/// A file is out of reach for a moment while it is being read, scanned for viruses or deleted.
template <class Attempt>
void insist(bool waits_for_writer, Attempt attempt) {
  constexpr int most_refusals = 200;
  for (int refusals = 0; !attempt(); Sleep(10)) {
    const DWORD error = GetLastError();
    if (waits_for_writer && error == ERROR_SHARING_VIOLATION) continue;
    require((error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION) &&
            ++refusals < most_refusals);
  }
}

constexpr int mask_bits = 8 * sizeof(DWORD_PTR);

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, Opening opening) : path_(std::move(path)) {
  const bool is_alone = opening == Opening::alone;
  insist(is_alone, [&] {
    // Not sharing it for writing is the lock.
    handle_ = reinterpret_cast<std::intptr_t>(
        CreateFileW(path_.c_str(), GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                    is_alone ? OPEN_ALWAYS : OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr));
    return native(handle_) != INVALID_HANDLE_VALUE;
  });
}

OutputFile::~OutputFile() { CloseHandle(native(handle_)); }

std::int64_t OutputFile::size() const {
  LARGE_INTEGER size{};
  require(GetFileSizeEx(native(handle_), &size));
  return size.QuadPart;
}

void OutputFile::append(std::string_view bytes) const {
  require(SetFilePointerEx(native(handle_), {}, nullptr, FILE_END));
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    const auto some = static_cast<DWORD>(std::min<std::size_t>(bytes.size(), 1 << 30));
    require(WriteFile(native(handle_), bytes.data(), some, &written, nullptr));
  }
}

void OutputFile::truncate(std::int64_t size) const {
  LARGE_INTEGER end{};
  end.QuadPart = size;
  require(SetFilePointerEx(native(handle_), end, nullptr, FILE_BEGIN) &&
          SetEndOfFile(native(handle_)));
}

void OutputFile::publish(const std::filesystem::path& target) const {
  require(FlushFileBuffers(native(handle_)));
  insist(false, [&] {
    return MoveFileExW(path_.c_str(), target.c_str(),
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
  });
}

void OutputFile::remove() const noexcept { DeleteFileW(path_.c_str()); }

bool means_disk_is_full(std::error_code error) {
  return error == std::errc::no_space_on_device || error == std::errc::file_too_large;
}

int open_for_reading(const std::filesystem::path& path) {
  return _wopen(path.c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

std::optional<int> terminal_width(Stream stream) {
  CONSOLE_SCREEN_BUFFER_INFO console{};
  const HANDLE handle =
      GetStdHandle(stream == Stream::error ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
  if (!GetConsoleScreenBufferInfo(handle, &console)) return std::nullopt;
  return console.srWindow.Right - console.srWindow.Left + 1;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::string host_name() {
  std::array<char, 256> name{};
  DWORD size = name.size();
  GetComputerNameA(name.data(), &size);
  return name.data();
}

bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {
  return false;
}

std::vector<int> affinity() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  std::vector<int> processors;
  for (int i = 0; i < mask_bits; ++i) {
    if ((own >> i & 1) != 0) processors.push_back(i);
  }
  return processors;
}

void set_affinity(std::span<const int> processors) {
  DWORD_PTR mask = 0;
  for (const int processor : processors) mask |= DWORD_PTR{1} << processor;
  SetThreadAffinityMask(GetCurrentThread(), mask);
}

double thread_seconds() {
  FILETIME unused{};
  FILETIME user{};
  GetThreadTimes(GetCurrentThread(), &unused, &unused, &unused, &user);
  return 1e-7 * (0x1p32 * user.dwHighDateTime + user.dwLowDateTime);
}

std::optional<double> memory_limit() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (!GlobalMemoryStatusEx(&status)) return std::nullopt;
  return static_cast<double>(status.ullAvailPageFile);
}

void advise_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}

bool obtain_amx() { return false; }

}  // namespace candor::detail::platform
