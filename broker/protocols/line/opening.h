#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/hello_sniffer.h"

namespace holler::line {

// Recognises a client that speaks something else, before any of its bytes is run or chatted. That
// also stops a web page from posting commands to a broker on localhost.
class Opening {
 public:
  static constexpr std::string_view kFrames = "frames";
  static constexpr std::string_view kHttp = "HTTP";
  static constexpr std::string_view kAmqp = "AMQP";
  static constexpr std::string_view kProxy = "a PROXY header";

  // Each returns the name of the other protocol, if it is one.

  // Takes all input in order, and may be given the same bytes again once a line has been seen.
  std::optional<std::string_view> check_bytes(std::string_view input);
  std::optional<std::string_view> check_line(std::string_view line);

  void skip() { past_ = true; }
  bool is_past() const { return past_; }

 private:
  std::array<char, 5> first_{};
  wire::HelloSniffer hello_;
  std::uint8_t size_ = 0;
  bool past_ = false;
};

}  // namespace holler::line
