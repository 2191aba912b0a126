#include "broker/protocols/http/websocket_reader.h"

#include <algorithm>

#include "broker/net/framing.h"

namespace holler::http {
namespace {

// The others are reserved, or only for an API to report.
bool may_be_sent(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

}  // namespace

bool WebSocketReader::Utf8Check::accept(std::uint8_t byte) {
  if (missing_ == 0 && byte < 0x80) return true;
  if (missing_ > 0) {
    if (byte < least_ || byte > most_) return false;
    --missing_;
  } else {
    if (byte < 0xC2 || byte > 0xF4) return false;
    missing_ = static_cast<std::uint8_t>(1 + (byte >= 0xE0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0));
  }
  least_ = 0x80;
  most_ = 0xBF;
  if (byte == 0xE0) least_ = 0xA0;  // These two leave out overlong forms,
  if (byte == 0xF0) least_ = 0x90;
  if (byte == 0xED) most_ = 0x9F;  // this surrogates,
  if (byte == 0xF4) most_ = 0x8F;  // and this all beyond U+10FFFF.
  return true;
}

std::string WebSocketReader::read(std::string_view wire) {
  std::string text;
  while (!wire.empty() && !end_) {
    has_head() ? read_payload(wire, text) : read_head(wire);
    if (!end_ && has_head() && position_ == length_) end_frame(text);
  }
  return text;
}

std::size_t WebSocketReader::mask_offset() const {
  if (short_length() < 126) return 2;
  return short_length() == 126 ? 4 : 10;
}

void WebSocketReader::read_head(std::string_view& wire) {
  head_[head_size_++] = static_cast<std::uint8_t>(wire.front());
  wire.remove_prefix(1);
  if (head_size_ == 2) check_kind();
  if (!end_ && head_size_ == mask_offset()) read_length();
}

void WebSocketReader::check_kind() {
  const auto refuse = [this](std::string_view why) { end_ = End{CloseCode::kProtocolError, why}; };
  if ((head_[0] & 0x70U) != 0) {
    refuse("a reserved bit is set, and no extension was agreed");
  } else if ((head_[0] & 0x07U) > 2) {
    refuse("the opcode is unknown");
  } else if ((head_[1] & 0x80U) == 0) {
    refuse("a client must mask its frames");
  } else if (is_control()) {
    if (!is_final() || short_length() > 125) refuse("a control frame is final, up to 125 bytes");
  } else if (is_mid_message_ != (opcode() == Opcode::kContinuation)) {
    refuse(is_mid_message_ ? "the last message is unfinished" : "there is no message to continue");
  } else if (opcode() == Opcode::kBinary) {
    end_ = End{CloseCode::kUnsupportedData, "send each line as a text message"};
  }
}

void WebSocketReader::read_length() {
  std::uint64_t length = short_length();
  std::uint64_t least = 0;
  if (length >= 126) {
    least = length == 126 ? 126 : 65536;
    length = 0;
    for (std::size_t at = 2; at < head_size_; ++at) length = length << 8U | head_[at];
  }
  if (length < least || length >> 63U != 0) {
    end_ = End{CloseCode::kProtocolError, "a length takes the fewest bytes, and at most 63 bits"};
  } else if (length > largest_frame_) {
    end_ = End{CloseCode::kTooBig, "too-long"};
  } else {
    length_ = static_cast<std::size_t>(length);
  }
}

void WebSocketReader::read_payload(std::string_view& wire, std::string& text) {
  std::string& out = is_control() ? control_payload_ : text;
  const std::size_t start = out.size();
  const std::size_t size = std::min(wire.size(), length_ - position_);
  out.append(wire.substr(0, size));
  wire.remove_prefix(size);
  // Locals, since the compiler must assume that writing a char changes any member.
  std::array<std::uint8_t, 4> mask{};
  for (std::size_t i = 0; i < 4; ++i) mask[i] = head_[mask_offset() + (position_ + i) % 4];
  char* const bytes = out.data() + start;
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(bytes[i] ^ mask[i % 4]);
  position_ += size;
  if (!is_control()) check_text(text, start);
}

void WebSocketReader::check_text(std::string& text, std::size_t start) {
  const auto begin = text.begin() + static_cast<std::ptrdiff_t>(start);
  const auto bad = std::find_if_not(
      begin, text.end(), [this](char c) { return utf8_.accept(static_cast<std::uint8_t>(c)); });
  std::replace(begin, bad, '\n', net::Framing::kInnerLineEnd);
  if (bad == text.end()) return;
  text.erase(bad, text.end());
  end_ = End{CloseCode::kInvalidText, "the text is not UTF-8"};
}

void WebSocketReader::end_frame(std::string& text) {
  if (is_control()) {
    std::string payload = std::exchange(control_payload_, {});
    if (opcode() == Opcode::kClose) {
      read_close(payload);
    } else if (opcode() == Opcode::kPing) {
      ping_ = std::move(payload);
    }
  } else if (!is_final()) {
    is_mid_message_ = true;
  } else if (utf8_.is_between_characters()) {
    is_mid_message_ = false;
    text += '\n';
  } else {
    end_ = End{CloseCode::kInvalidText, "the text ends within a character"};
  }
  head_size_ = 0;
  position_ = 0;
}

void WebSocketReader::read_close(std::string_view payload) {
  if (payload.empty()) {
    end_ = End{CloseCode::kNormal, {}};
    return;
  }
  unsigned code = 0;
  for (const char c : payload.substr(0, 2)) code = code << 8U | static_cast<std::uint8_t>(c);
  Utf8Check reason;
  const auto accept = [&](char c) { return reason.accept(static_cast<std::uint8_t>(c)); };
  if (!may_be_sent(code)) {  // One byte alone makes no valid code either.
    end_ = End{CloseCode::kProtocolError, "that is no close code"};
  } else if (!std::ranges::all_of(payload.substr(2), accept) || !reason.is_between_characters()) {
    end_ = End{CloseCode::kInvalidText, "the close reason is not UTF-8"};
  } else {
    end_ = End{static_cast<CloseCode>(code), {}};
  }
}

}  // namespace holler::http
