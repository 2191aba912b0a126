#include "broker/protocols/line/codec/length_checker.h"

#include <algorithm>

#include "broker/core/limits.h"
#include "broker/protocols/line/codec/command.h"

namespace holler::line {
namespace {

// The verb, its attributes and the topic.
constexpr std::size_t kLongestHead = core::kMaxHeadersSize + core::kKiB;
// A line this short may be the start of a valid command, however low the payload limit is.
constexpr std::size_t kAlwaysAllowed = 512;

}  // namespace

bool LengthChecker::fits(std::string_view line, std::size_t max_payload) {
  if (line.size() <= max_payload || line.size() <= kAlwaysAllowed) return true;

  Command command;
  const std::string_view head = line.substr(0, kLongestHead);
  if (parse_command(head, command) || command.payload.empty()) {
    return line.size() <= max_payload + kLongestHead;
  }
  const std::string_view payload = line.substr(head.size() - command.payload.size());
  if (!command.escaped) return payload.size() <= max_payload;

  if (scanned_ > payload.size()) {
    // Backspace took some away. Counting again would let one key cost a pass over megabytes.
    const auto size = static_cast<std::uint32_t>(payload.size());
    unescaped_size_ -= std::min(unescaped_size_, scanned_ - size);
    scanned_ = size;
  }
  // The last three bytes may be part of an escape that has not all arrived.
  for (; scanned_ + 3 < payload.size(); ++unescaped_size_) {
    if (payload[scanned_++] == '\\') scanned_ += payload[scanned_] == 'x' ? 3U : 1U;
  }
  return unescaped_size_ <= max_payload && payload.size() <= 4 * max_payload;
}

}  // namespace holler::line
