#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <typeinfo>
#include <vector>

// All that standard C++ does not say how to do. No other part includes a system's header.

namespace candor::detail::platform {

/// A file that is open for writing at its end. Each failure is a std::system_error.
class OutputFile {
 public:
  enum class Opening : std::uint8_t {
    existing,
    /// Makes it if need be, and waits until no one else has it open in this way.
    alone,
  };

  OutputFile(std::filesystem::path path, Opening opening);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  std::int64_t size() const;
  void append(std::string_view bytes) const;
  void truncate(std::int64_t size) const;
  /// Syncs it, and gives it the name `target` in one step, in place of any file that has it.
  void publish(const std::filesystem::path& target) const;
  void remove() const noexcept;

 private:
  std::filesystem::path path_;
  std::intptr_t handle_ = -1;
};

bool means_disk_is_full(std::error_code error);

/// A descriptor of the C library's that no child inherits, or -1 with errno set.
int open_for_reading(const std::filesystem::path& path);

enum class Stream : std::uint8_t { output = 1, error = 2 };

/// Nothing, unless the stream is a terminal.
std::optional<int> terminal_width(Stream stream);

int process_id();
std::string host_name();

/// As pthread_atfork. Where there is no fork, it does nothing and returns false.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// The processors that the calling thread may run on. Empty if the system does not tell.
std::vector<int> affinity();
/// If it is refused, only speed suffers.
void set_affinity(std::span<const int> processors);

/// The processor time that the calling thread has used.
double thread_seconds();

/// The most bytes that the system lets this process map, as far as /proc does not tell.
std::optional<double> memory_limit();
void advise_huge_pages(void* start, std::size_t bytes);

/// Whether the process may use Intel's AMX. Linux has to be asked first.
bool obtain_amx();

// The rest depends on the processor and the C++ runtime, and not on the system.

/// The calling thread's rounding, traps and treatment of denormals.
using FloatState = std::uint32_t;
FloatState float_state();
void set_float_state(FloatState state);
/// Rounds to nearest, traps nothing, and takes denormals, which are many times slower, for 0.
FloatState fast_float_state();

/// Can be asked for again while the thread is ending, as by a destructor.
void at_thread_exit(void (*call)(void*), void* argument);

/// As a program would spell it.
std::string name_of(const std::type_info& type);

}  // namespace candor::detail::platform
