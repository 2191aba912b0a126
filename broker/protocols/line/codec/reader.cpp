#include "broker/protocols/line/codec/reader.h"

#include <algorithm>

namespace holler::line {
namespace {

// RFC 854, with EOF from RFC 1184.
enum Telnet : std::uint8_t {
  kEof = 236,
  kSubnegotiationEnd = 240,
  kInterrupt = 244,
  kEraseCharacter = 247,
  kEraseLine = 248,
  kSubnegotiationBegin = 250,
  kWill = 251,
  kWont = 252,
  kDo = 253,
  kDont = 254,
  kIac = 255,
};
constexpr unsigned char kBinary = 0;  // RFC 856.
constexpr unsigned char kTimingMark = 6;
constexpr unsigned char kCtrlC = 3;
constexpr unsigned char kCtrlD = 4;
constexpr unsigned char kDelete = 0x7F;
constexpr std::size_t kLongestSubnegotiation = 256;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

unsigned char take_byte(std::string_view& input) {
  const auto byte = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return byte;
}

}  // namespace

// Lines that end in CR LF, and raw lines with control bytes, need no copy either.
Reader::Event Reader::next_slow_path(std::string_view& input, std::size_t plain_size) {
  if (input.empty()) return {};
  if (is_literal_) {
    const std::size_t end = input.find('\n', plain_size);
    if (end != std::string_view::npos) return take_line(input, end, 1, false);
  } else if (input.substr(plain_size).starts_with("\r\n")) {
    is_terminal_ = true;
    return take_line(input, plain_size, 2, true);
  }
  state_ = State::kText;
  append(input.substr(0, plain_size));
  input.remove_prefix(plain_size);
  return next_buffered(input);
}

Reader::Event Reader::next_buffered(std::string_view& input) {
  if (state_ == State::kLineReturned) {
    release();
    return next(input);
  }
  Event event;
  while (!input.empty() && event.kind == Kind::kNeedMore) {
    switch (state_) {
      case State::kAfterCr:
        state_ = State::kText;
        if (input.front() != '\n' && input.front() != '\0') {
          append("\r");
          break;
        }
        input.remove_prefix(1);
        is_terminal_ = true;
        return finish_line();
      case State::kAfterEraseLine:
        state_ = State::kText;
        if (input.front() != kCtrlC) break;
        input.remove_prefix(1);  // The two together are PuTTY's Ctrl-C.
        return {Kind::kQuit};
      case State::kCommand:
        state_ = State::kText;
        if (static_cast<unsigned char>(input.front()) >= kEof) {
          event = on_command(take_byte(input));
        } else {
          append("\xFF");
        }
        break;
      case State::kOption:
        event = on_option(take_byte(input));
        break;
      case State::kSubnegotiation:
      case State::kSubnegotiationCommand:
        event = on_subnegotiation(take_byte(input));
        break;
      default:
        event = on_text(input);
    }
  }
  return event;
}

Reader::Event Reader::on_text(std::string_view& input) {
  const std::size_t size =
      is_literal_ ? std::min(input.find('\n'), input.size()) : plain_prefix(input);
  append(input.substr(0, size));
  input.remove_prefix(size);
  if (input.empty()) return {};

  const std::string_view text = input.substr(0, 1);
  const unsigned char byte = take_byte(input);
  if (byte == '\n') return finish_line();
  if (byte == kCtrlD && line_.empty()) return {Kind::kQuit};
  if (byte == '\r') {
    state_ = State::kAfterCr;
  } else if (byte == kIac) {
    state_ = State::kCommand;
  } else if (byte == '\b' || byte == kDelete) {
    erase_character();
  } else {
    append(text);
  }
  return {};
}

Reader::Event Reader::on_command(unsigned char byte) {
  if (byte == kIac) {
    append("\xFF");
    return {};
  }
  is_terminal_ = true;
  if (byte == kInterrupt || byte == kEof) return {Kind::kQuit};
  if (byte >= kWill) {
    answer_[1] = static_cast<char>(byte);
    state_ = State::kOption;
  } else if (byte == kSubnegotiationBegin) {
    subnegotiation_size_ = 0;
    state_ = State::kSubnegotiation;
  } else if (byte == kEraseLine) {
    std::string().swap(line_);
    state_ = State::kAfterEraseLine;
  } else if (byte == kEraseCharacter) {
    erase_character();
  }
  return {};
}

Reader::Event Reader::on_option(unsigned char option) {
  state_ = State::kText;
  const auto offer = static_cast<unsigned char>(answer_[1]);
  // Answering a refusal could start a loop.
  if (offer == kWont || offer == kDont) return {};
  Telnet answer = offer == kWill ? kDont : kWont;
  if (offer == kWill && option == kBinary && has_asked_for_binary_) return {};
  // telnet sends this after an interrupt key, and hides all output until it is granted.
  if (offer == kDo && option == kTimingMark) answer = kWill;
  answer_[0] = static_cast<char>(kIac);
  answer_[1] = static_cast<char>(answer);
  answer_[2] = static_cast<char>(option);
  return {Kind::kTelnetAnswer, {answer_, sizeof(answer_)}};
}

std::string_view Reader::ask_for_binary() {
  if (!wants_crlf() || has_asked_for_binary_) return {};
  has_asked_for_binary_ = true;
  return {"\xFF\xFD\x00", 3};
}

Reader::Event Reader::on_subnegotiation(unsigned char byte) {
  if (state_ == State::kSubnegotiation && byte == kIac) {
    state_ = State::kSubnegotiationCommand;
  } else if (state_ == State::kSubnegotiationCommand && byte == kSubnegotiationEnd) {
    state_ = State::kText;
  } else {
    state_ = State::kSubnegotiation;
    if (++subnegotiation_size_ > kLongestSubnegotiation) return {Kind::kSubnegotiationTooLong};
  }
  return {};
}

Reader::Event Reader::finish_line() {
  state_ = State::kLineReturned;
  is_at_start_ = false;
  return {Kind::kLine, line_, is_plain(line_), false};
}

void Reader::append(std::string_view text) {
  line_.append(text);
  if (is_at_start_ && line_.size() >= kByteOrderMark.size()) {
    if (line_.starts_with(kByteOrderMark)) line_.erase(0, kByteOrderMark.size());
    is_at_start_ = false;
  }
}

// Erases a UTF-8 character, or one byte if the line does not end in one.
void Reader::erase_character() {
  if (line_.empty()) return;
  const auto from_end = [&](std::size_t count) {
    return static_cast<unsigned char>(line_[line_.size() - count]);
  };
  std::size_t size = 1;
  while (size < std::min<std::size_t>(4, line_.size()) && (from_end(size) & 0xC0U) == 0x80) ++size;
  line_.erase(line_.size() - (from_end(size) >= 0xC2 ? size : 1));
  if (line_.capacity() > 4 * line_.size() + 1024) line_.shrink_to_fit();
}

std::string_view Reader::unfinished() const {
  return state_ == State::kLineReturned ? std::string_view() : line_;
}

bool Reader::is_mid_line() const {
  return !unfinished().empty() || state_ == State::kAfterCr || state_ == State::kCommand;
}

void Reader::release(bool all) {
  if (state_ != State::kLineReturned && !all) return;
  std::string().swap(line_);
  state_ = State::kBetweenLines;
}

bool Reader::has_interrupt(std::string_view input) const {
  if (is_literal_) return false;
  while (!input.empty()) {
    if (take_byte(input) != kIac || input.empty()) continue;
    const unsigned char command = take_byte(input);
    if (command == kInterrupt || (command == kEraseLine && input.starts_with(kCtrlC))) return true;
  }
  return false;
}

}  // namespace holler::line
