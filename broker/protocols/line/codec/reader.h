#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "broker/protocols/line/codec/scan.h"

namespace holler::line {

// Turns a connection's bytes into lines, taking out telnet's commands and applying its editing
// keys. The result does not depend on how the bytes are split into reads.
class Reader {
 public:
  enum class Kind : std::uint8_t {
    kNeedMore,
    kLine,
    kTelnetAnswer,  // `text` is to be sent back.
    kQuit,
    kSubnegotiationTooLong,
  };
  struct Event {
    Kind kind = Kind::kNeedMore;
    std::string_view text;
    bool plain = false;     // See is_plain().
    bool in_place = false;  // `text` points into the input. If not, it lasts until the next call.
  };

  // Takes bytes from `input` up to the next event.
  Event next(std::string_view& input) {
    if (state_ == State::kBetweenLines) {
      const std::size_t size = plain_prefix(input);
      if (size < input.size() && input[size] == '\n') return take_line(input, size, 1, true);
      return next_slow_path(input, size);
    }
    return next_buffered(input);
  }

  // Takes the next line only if it starts with `head`, is plain and is complete, and returns what
  // follows `head`, which must itself be plain.
  std::optional<std::string_view> next_starting_with(std::string_view head,
                                                     std::string_view& input) const {
    if (state_ != State::kBetweenLines || input.size() < head.size()) return std::nullopt;
    // Not starts_with() and substr(), whose checks of bounds would be repeated for each message.
    if (std::memcmp(input.data(), head.data(), head.size()) != 0) return std::nullopt;
    const std::string_view rest(input.data() + head.size(), input.size() - head.size());
    const std::size_t size = plain_prefix(rest);
    const std::size_t end =
        size + (wants_crlf() && size < rest.size() && rest[size] == '\r' ? 1 : 0);
    if (end == rest.size() || rest[end] != '\n') return std::nullopt;
    input = {rest.data() + end + 1, rest.size() - end - 1};
    return std::string_view(rest.data(), size);
  }

  // From the next line on, only LF is special: no telnet, no editing keys, and CR is data.
  void set_literal() { is_literal_ = true; }
  // The same, and remembers that the client has asked for it with MODE raw.
  void set_raw() { is_raw_ = is_literal_ = true; }
  bool is_raw() const { return is_raw_; }
  bool wants_crlf() const { return is_terminal_ && !is_literal_; }

  // Telnet drops or acts on some bytes of UTF-8 unless it is in binary mode. This returns what asks
  // it to switch, or nothing if the client is no terminal or has been asked.
  std::string_view ask_for_binary();

  // The line so far.
  std::string_view unfinished() const;
  bool is_mid_line() const;
  // Frees the line that was last returned, and any unfinished one if `all`.
  void release(bool all = false);

  // Whether input that has not been read yet has a Ctrl-C in it.
  bool has_interrupt(std::string_view input) const;

 private:
  enum class State : std::uint8_t {
    kBetweenLines,
    kLineReturned,  // `line_` holds the last event's text.
    kText,
    kAfterCr,
    kAfterEraseLine,
    kCommand,
    kOption,
    kSubnegotiation,
    kSubnegotiationCommand,
  };

  static Event take_line(std::string_view& input, std::size_t size, std::size_t ending,
                         bool plain) {
    const std::string_view text(input.data(), size);
    input.remove_prefix(size + ending);
    return {Kind::kLine, text, plain, true};
  }

  Event next_slow_path(std::string_view& input, std::size_t plain_size);
  Event next_buffered(std::string_view& input);
  Event on_text(std::string_view& input);
  Event on_command(unsigned char byte);
  Event on_option(unsigned char option);
  Event on_subnegotiation(unsigned char byte);
  Event finish_line();
  void append(std::string_view text);
  void erase_character();

  std::string line_;
  State state_ = State::kText;  // So that the first line is checked for a byte-order mark.
  bool is_at_start_ : 1 = true;
  bool is_raw_ : 1 = false;
  bool is_literal_ : 1 = false;
  bool is_terminal_ : 1 = false;  // The client has sent CR LF or a telnet command.
  bool has_asked_for_binary_ : 1 = false;
  char answer_[3] = {};
  std::uint16_t subnegotiation_size_ = 0;
};

}  // namespace holler::line
