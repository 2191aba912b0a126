#include "broker/net/websocket/websocket_reader.h"

#include <algorithm>

#include "broker/net/framing.h"

namespace holler::net {
namespace {

// The others are reserved, or only for an API to report.
bool is_valid_close_code(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

}  // namespace

bool WebSocketReader::Utf8Check::accept(std::uint8_t byte) {
  if (bytes_missing_ == 0 && byte < 0x80) return true;
  if (bytes_missing_ > 0) {
    if (byte < min_ || byte > max_) return false;
    --bytes_missing_;
  } else {
    if (byte < 0xC2 || byte > 0xF4) return false;
    bytes_missing_ = static_cast<std::uint8_t>(1 + (byte >= 0xE0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0));
  }
  min_ = 0x80;
  max_ = 0xBF;
  if (byte == 0xE0) min_ = 0xA0;  // These two leave out overlong forms,
  if (byte == 0xF0) min_ = 0x90;
  if (byte == 0xED) max_ = 0x9F;  // this surrogates,
  if (byte == 0xF4) max_ = 0x8F;  // and this all beyond U+10FFFF.
  return true;
}

std::string WebSocketReader::read(std::string_view wire) {
  std::string text;
  while (!wire.empty() && !end_) {
    has_header() ? read_payload(wire, text) : read_header(wire);
    if (!end_ && has_header() && position_ == length_) end_frame(text);
  }
  return text;
}

std::size_t WebSocketReader::mask_offset() const {
  if (short_length() < 126) return 2;
  return short_length() == 126 ? 4 : 10;
}

void WebSocketReader::read_header(std::string_view& wire) {
  header_[header_size_++] = static_cast<std::uint8_t>(wire.front());
  wire.remove_prefix(1);
  if (header_size_ == 2) check_opcode();
  if (!end_ && header_size_ == mask_offset()) read_length();
}

void WebSocketReader::check_opcode() {
  const auto refuse = [this](std::string_view why) {
    end_ = Close{CloseCode::kProtocolError, why};
  };
  if ((header_[0] & 0x70U) != 0) {
    refuse("a reserved bit is set, and no extension was agreed");
  } else if ((header_[0] & 0x07U) > 2) {
    refuse("the opcode is unknown");
  } else if ((header_[1] & 0x80U) == 0) {
    refuse("a client must mask its frames");
  } else if (is_control()) {
    if (!is_final() || short_length() > 125) refuse("a control frame is final, up to 125 bytes");
  } else if (is_mid_message_ != (opcode() == Opcode::kContinuation)) {
    refuse(is_mid_message_ ? "the last message is unfinished" : "there is no message to continue");
  } else if (opcode() == Opcode::kBinary && type_ == MessageType::kText) {
    end_ = Close{CloseCode::kUnsupportedData, "send each line as a text message"};
  } else if (opcode() == Opcode::kText && type_ == MessageType::kBinary) {
    end_ = Close{CloseCode::kUnsupportedData, "this subprotocol takes binary messages"};
  }
}

void WebSocketReader::read_length() {
  std::uint64_t length = short_length();
  std::uint64_t min_length = 0;
  if (length >= 126) {
    min_length = length == 126 ? 126 : 65536;
    length = 0;
    for (std::size_t at = 2; at < header_size_; ++at) length = length << 8U | header_[at];
  }
  if (length < min_length || length >> 63U != 0) {
    end_ = Close{CloseCode::kProtocolError, "a length takes the fewest bytes, and at most 63 bits"};
  } else if (length > max_frame_size_) {
    end_ = Close{CloseCode::kTooBig, "too-long"};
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
  for (std::size_t i = 0; i < 4; ++i) mask[i] = header_[mask_offset() + (position_ + i) % 4];
  char* const bytes = out.data() + start;
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(bytes[i] ^ mask[i % 4]);
  position_ += size;
  if (!is_control() && type_ == MessageType::kText) check_text(text, start);
}

void WebSocketReader::check_text(std::string& text, std::size_t start) {
  const auto begin = text.begin() + static_cast<std::ptrdiff_t>(start);
  const auto bad = std::find_if_not(
      begin, text.end(), [this](char c) { return utf8_.accept(static_cast<std::uint8_t>(c)); });
  std::replace(begin, bad, '\n', Framing::kInnerLineEnd);
  if (bad == text.end()) return;
  text.erase(bad, text.end());
  end_ = Close{CloseCode::kInvalidText, "the text is not UTF-8"};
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
    if (type_ == MessageType::kText) text += '\n';
  } else {
    end_ = Close{CloseCode::kInvalidText, "the text ends within a character"};
  }
  header_size_ = 0;
  position_ = 0;
}

void WebSocketReader::read_close(std::string_view payload) {
  if (payload.empty()) {
    end_ = Close{CloseCode::kNormal, {}};
    return;
  }
  unsigned code = 0;
  for (const char c : payload.substr(0, 2)) code = code << 8U | static_cast<std::uint8_t>(c);
  Utf8Check reason;
  const auto accept = [&](char c) { return reason.accept(static_cast<std::uint8_t>(c)); };
  if (!is_valid_close_code(code)) {  // One byte alone makes no valid code either.
    end_ = Close{CloseCode::kProtocolError, "that is no close code"};
  } else if (!std::ranges::all_of(payload.substr(2), accept) || !reason.is_between_characters()) {
    end_ = Close{CloseCode::kInvalidText, "the close reason is not UTF-8"};
  } else {
    end_ = Close{static_cast<CloseCode>(code), {}};
  }
}

}  // namespace holler::net
