#include "broker/protocols/line/opening.h"

#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/line/command.h"

namespace holler::line {

using namespace std::string_view_literals;

std::optional<std::string_view> Opening::check_bytes(std::string_view input) {
  if (past_) return std::nullopt;
  for (const char byte : input.substr(0, first_.size() - size_)) first_[size_++] = byte;
  const std::string_view first(first_.data(), size_);
  if (hello_.check(input) == wire::HelloSniffer::Verdict::kHello) return kFrames;
  if (first.starts_with("\x16\x03")) return "TLS";
  if (first == "AMQP\0"sv) return kAmqp;
  if (first == "\r\n\r\n\0"sv) return kProxy;
  return std::nullopt;
}

std::optional<std::string_view> Opening::check_line(std::string_view line) {
  if (std::exchange(past_, true)) return std::nullopt;
  const std::string_view method = take_word(line);
  const std::string_view target = take_word(line);
  const std::string_view version = take_word(line);
  if (method == "PROXY" && (target == "TCP4" || target == "TCP6" || target == "UNKNOWN"))
    return kProxy;
  const bool is_target = target.starts_with('/') || target == "*" || method == "CONNECT" ||
                         target.find("://") != std::string_view::npos;
  if (is_target && core::equal_ignoring_case(version.substr(0, 5), "HTTP/") &&
      take_word(line).empty()) {
    return kHttp;
  }
  return std::nullopt;
}

}  // namespace holler::line
