#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/hello_sniffer.h"

namespace holler::line {

// Recognises a client of another protocol before its bytes are taken as commands or chat. That
// also stops a web page from posting commands to a broker on localhost.
class ProtocolSniffer {
 public:
  static constexpr std::string_view kFrames = "frames";
  static constexpr std::string_view kHttp = "HTTP";
  static constexpr std::string_view kAmqp = "AMQP";
  static constexpr std::string_view kProxy = "a PROXY header";

  // Each returns the name of the other protocol, if it is one.

  // Takes all input in order, and may be given the same bytes again once a line has been seen.
  std::optional<std::string_view> check_bytes(std::string_view input);
  std::optional<std::string_view> check_line(std::string_view line);

  void skip() { is_done_ = true; }
  bool is_done() const { return is_done_; }

 private:
  wire::HelloSniffer hello_;
  std::uint8_t ruled_out_ = 0;  // A bit for each signature that the first bytes do not match.
  std::uint8_t size_ : 3 = 0;   // How many of the first bytes have come.
  bool is_done_ : 1 = false;
};

}  // namespace holler::line
