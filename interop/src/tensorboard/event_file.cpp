#include "tensorboard/event_file.h"

#include <array>
#include <bit>
#include <chrono>
#include <protozero/pbf_writer.hpp>

#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/platform.h"
#include "base/report.h"
#include "storage/config_json.h"

namespace candor::detail {
namespace {

// The fields' numbers, from TensorBoard's event.proto and summary.proto.
namespace event_field {
enum : protozero::pbf_tag_type { wall_time = 1, step = 2, file_version = 3, summary = 5 };
}
constexpr protozero::pbf_tag_type summary_value_field = 1;
constexpr protozero::pbf_tag_type value_tag_field = 1;

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Integer>
std::string little_endian(Integer value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Castagnoli's CRC, which zlib lacks.
std::uint32_t crc32c(std::string_view bytes) {
  static constexpr auto remainders = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      std::uint32_t rest = byte;
      for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1) ^ ((rest & 1) != 0 ? 0x82F63B78U : 0);
      table[byte] = rest;
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = remainders[(crc ^ byte) & 0xFF] ^ (crc >> 8);
  return ~crc;
}

/// The bytes, and then their CRC as TFRecord files mask it.
std::string with_masked_crc(const std::string& bytes) {
  return bytes + little_endian(std::rotr(crc32c(bytes), 15) + 0xA282EAD8U);
}

}  // namespace

EventFile::EventFile(const std::string& folder)
    : path_(fmt::format("{}/events.out.tfevents.{:.6f}.{}", folder.empty() ? "." : folder,
                        seconds_since_1970(), platform::process_id())) {
  check_writable(path_);
  stream_.open(path_of(path_), std::ios::binary | std::ios::app);
  std::string event;
  protozero::pbf_writer fields(event);
  fields.add_double(event_field::wall_time, seconds_since_1970());
  fields.add_string(event_field::file_version, "brain.Event:2");
  append(event);
}

void EventFile::add(const std::string& tag, const std::string& value, std::int64_t step) {
  std::string tagged = value;
  protozero::pbf_writer(tagged).add_string(value_tag_field, valid_utf8(tag));
  std::string event;
  protozero::pbf_writer fields(event);
  fields.add_double(event_field::wall_time, seconds_since_1970());
  fields.add_int64(event_field::step, step);
  protozero::pbf_writer(fields, event_field::summary).add_message(summary_value_field, tagged);
  append(event);
}

void EventFile::append(const std::string& event) {
  const std::scoped_lock lock(mutex_);
  stream_ << with_masked_crc(little_endian<std::uint64_t>(event.size())) + with_masked_crc(event);
  if (stream_.flush()) return;
  fail({.code = "file-unwritable",
        .message = fmt::format("'{}' cannot be written: {}", path_,
                               std::generic_category().message(errno)),
        .facts = {"its earlier entries can still be read"},
        .fix = "free some space, or choose another folder"});
}

}  // namespace candor::detail
