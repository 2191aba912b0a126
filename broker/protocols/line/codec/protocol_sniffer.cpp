#include "broker/protocols/line/codec/protocol_sniffer.h"

#include <array>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/line/codec/command.h"

namespace holler::line {

using namespace std::string_view_literals;

std::optional<std::string_view> ProtocolSniffer::check_bytes(std::string_view input) {
  if (is_done_) return std::nullopt;
  if (hello_.check(input) == wire::HelloSniffer::Result::kHello) return kFrames;
  constexpr std::size_t kLongestSignature = 5;
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"\x16\x03", "TLS"}, {"AMQP\0"sv, kAmqp}, {"\r\n\r\n\0"sv, kProxy}});
  for (const char byte : input.substr(0, kLongestSignature - size_)) {
    const std::size_t at = size_++;
    for (std::size_t index = 0; index < kSignatures.size(); ++index) {
      const auto& [signature, protocol] = kSignatures[index];
      const auto bit = static_cast<std::uint8_t>(1U << index);
      if (at >= signature.size() || signature[at] != byte) ruled_out_ |= bit;
      if ((ruled_out_ & bit) == 0 && at + 1 == signature.size()) return protocol;
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> ProtocolSniffer::check_line(std::string_view line) {
  if (is_done_) return std::nullopt;
  is_done_ = true;
  const std::string_view method = take_word(line);
  const std::string_view target = take_word(line);
  const std::string_view version = take_word(line);
  if (method == "PROXY" && (target == "TCP4" || target == "TCP6" || target == "UNKNOWN")) {
    return kProxy;
  }
  const bool is_target = target.starts_with('/') || target == "*" || method == "CONNECT" ||
                         target.find("://") != std::string_view::npos;
  if (is_target && core::equal_ignoring_case(version.substr(0, 5), "HTTP/") &&
      take_word(line).empty()) {
    return kHttp;
  }
  return std::nullopt;
}

}  // namespace holler::line
