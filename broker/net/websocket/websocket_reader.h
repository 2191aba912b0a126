#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/net/websocket/websocket.h"

namespace holler::net {

enum class Opcode : std::uint8_t {
  kContinuation = 0,
  kText = 1,
  kBinary = 2,
  kClose = 8,
  kPing = 9,
  kPong = 10,
};

// A peer may also send codes that have no name here.
enum class CloseCode : std::uint16_t {
  kNormal = 1000,
  kGoingAway = 1001,
  kProtocolError = 1002,
  kUnsupportedData = 1003,
  kInvalidText = 1007,
  kPolicyViolation = 1008,
  kTooBig = 1009,
};

// Parses the frames that a WebSocket client sends (RFC 6455, section 5). Payloads pass through as
// they arrive, so no message is buffered. How the bytes are cut into reads makes no difference.
class WebSocketReader {
 public:
  // What to close with, after the peer has closed or broken a rule.
  struct Close {
    CloseCode code;
    std::string_view reason;
  };

  WebSocketReader(MessageType type, std::size_t max_frame_size)
      : max_frame_size_(max_frame_size), type_(type) {}

  MessageType type() const { return type_; }

  // Returns the payloads, with a LF after each complete text message. Nothing is read after end().
  std::string read(std::string_view wire);
  const std::optional<Close>& end() const { return end_; }

  // Only the last ping needs an answer, so a flood of them piles nothing up.
  bool has_ping() const { return ping_.has_value(); }
  std::optional<std::string> take_ping() { return std::exchange(ping_, {}); }

 private:
  // Checks UTF-8 a byte at a time, since a character may span frames.
  class Utf8Check {
   public:
    bool accept(std::uint8_t byte);
    bool is_between_characters() const { return bytes_missing_ == 0; }

   private:
    std::uint8_t bytes_missing_ = 0;
    std::uint8_t min_ = 0;  // The range of the next continuation byte.
    std::uint8_t max_ = 0;
  };

  Opcode opcode() const { return static_cast<Opcode>(header_[0] & 0x0FU); }
  bool is_control() const { return (header_[0] & 0x08U) != 0; }
  bool is_final() const { return (header_[0] & 0x80U) != 0; }
  std::size_t short_length() const { return header_[1] & 0x7FU; }
  std::size_t mask_offset() const;
  bool has_header() const { return header_size_ == mask_offset() + 4; }

  void read_header(std::string_view& wire);
  void check_opcode();
  void read_length();
  void read_payload(std::string_view& wire, std::string& text);
  void check_text(std::string& text, std::size_t start);
  void end_frame(std::string& text);
  void read_close(std::string_view payload);

  const std::size_t max_frame_size_;
  std::size_t length_ = 0;  // Of the frame's payload.
  std::size_t position_ = 0;
  std::string control_payload_;
  std::optional<std::string> ping_;
  std::optional<Close> end_;
  std::array<std::uint8_t, 14> header_{};
  std::uint8_t header_size_ = 0;
  Utf8Check utf8_;
  const MessageType type_;
  bool is_mid_message_ = false;
};

}  // namespace holler::net
