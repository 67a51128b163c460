#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <memory>
#include <utility>

#include "base/platform.h"

namespace candor::detail::platform {
namespace {

template <class Result>
Result or_throw(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

/// Returns false if another writer published or removed the file while this one waited for it.
bool lock_named_file(int file, const std::filesystem::path& path) {
  if (flock(file, LOCK_EX) != 0) return errno != EINTR;  // Some network disks have no locks.
  struct stat held{};
  struct stat named{};
  return fstat(file, &held) == 0 && stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

int open_output(const std::filesystem::path& path, OutputFile::Opening opening) {
  constexpr int appending = O_WRONLY | O_APPEND | O_CLOEXEC;
  if (opening == OutputFile::Opening::existing) {
    return or_throw(open(path.c_str(), appending | O_NONBLOCK));
  }
  while (true) {
    const int file = or_throw(open(path.c_str(), appending | O_CREAT | O_NOFOLLOW, 0666));
    if (lock_named_file(file, path)) return file;
    close(file);
  }
}

int descriptor(std::intptr_t handle) { return static_cast<int>(handle); }

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, Opening opening)
    : path_(std::move(path)), handle_(open_output(path_, opening)) {}

OutputFile::~OutputFile() { close(descriptor(handle_)); }

std::int64_t OutputFile::size() const { return or_throw(lseek(descriptor(handle_), 0, SEEK_END)); }

void OutputFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor(handle_), bytes.data(), bytes.size());
    if (written >= 0 || errno != EINTR) bytes.remove_prefix(or_throw(written));
  }
}

void OutputFile::truncate(std::int64_t size) const {
  or_throw(ftruncate(descriptor(handle_), size));
}

void OutputFile::publish(const std::filesystem::path& target) const {
  or_throw(fsync(descriptor(handle_)));
  or_throw(rename(path_.c_str(), target.c_str()));
  // Makes the new name last through a power cut, on the file systems that can.
  const int folder = open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

void OutputFile::remove() const noexcept { unlink(path_.c_str()); }

bool means_disk_is_full(std::error_code error) {
  return error.value() == ENOSPC || error.value() == EDQUOT || error.value() == EFBIG;
}

int open_for_reading(const std::filesystem::path& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

std::optional<int> terminal_width(Stream stream) {
  if (isatty(static_cast<int>(stream)) != 1) return std::nullopt;
  winsize size{};
  ioctl(static_cast<int>(stream), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

int process_id() { return getpid(); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

#ifdef __linux__
std::vector<int> affinity() {
  std::vector<int> processors;
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return processors;
  for (int i = 0; i < CPU_SETSIZE; ++i) {
    if (CPU_ISSET(i, &mask) != 0) processors.push_back(i);
  }
  return processors;
}

void set_affinity(std::span<const int> processors) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int processor : processors) CPU_SET(processor, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

void advise_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % huge_page, MADV_HUGEPAGE);
  }
}
#else
std::vector<int> affinity() { return {}; }
void set_affinity(std::span<const int> /*processors*/) {}
void advise_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}
#endif

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

std::optional<double> memory_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return static_cast<double>(limit.rlim_cur);
}

bool obtain_amx() {
#ifdef SYS_arch_prctl
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

}  // namespace candor::detail::platform
