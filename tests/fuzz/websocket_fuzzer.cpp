// However its input is cut, a WebSocket gives the text, the pong and the close code that a plain
// decoder of whole frames expects. That decoder shares no code with the broker's.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/net/websocket/websocket.h"
#include "tests/fuzz/require.h"

namespace holler::net {
namespace {

constexpr std::size_t kLargestFrame = 300;

struct Outcome {
  std::string text;
  std::optional<std::string> pong;
  std::uint64_t close_code = 0;  // 0 while the input goes on.
};

std::uint64_t number(std::string_view big_endian) {
  std::uint64_t value = 0;
  for (const char byte : big_endian) value = value * 256 + static_cast<std::uint8_t>(byte);
  return value;
}

// Whether any character begins so: by the code points that the missing bytes could give.
bool begins_character(std::string_view bytes, std::size_t size) {
  constexpr std::array<std::uint64_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  constexpr std::array<std::uint64_t, 5> kMost = {0, 0x7F, 0x7FF, 0xFFFF, 0x10FFFF};
  std::uint64_t low = number(bytes.substr(0, 1)) & (size == 1 ? 0xFFU : 0x7FU >> size);
  for (std::size_t at = 1; at < bytes.size(); ++at) {
    if (number(bytes.substr(at, 1)) / 64 != 2) return false;
    low = low * 64 + number(bytes.substr(at, 1)) % 64;
  }
  const std::size_t open_bits = 6 * (size - bytes.size());
  const std::uint64_t high = ((low + 1) << open_bits) - 1;
  low <<= open_bits;
  return high >= kLeast[size] && low <= kMost[size] && (low < 0xD800 || high > 0xDFFF);
}

struct Utf8 {
  std::size_t good = 0;  // The bytes before the first that no UTF-8 could have there.
  bool is_whole = false;
};

Utf8 scan(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const auto ones =
        static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(text[at])));
    if (ones == 1 || ones > 4) return {at};
    const std::size_t size = std::max<std::size_t>(ones, 1);
    for (std::size_t have = 1; have <= size; ++have) {
      if (at + have > text.size() || !begins_character(text.substr(at, have), size)) {
        return {at + have - 1};
      }
    }
    at += size;
  }
  return {text.size(), true};
}

std::uint64_t answer_to_close(std::string_view payload) {
  if (payload.empty()) return 1000;
  const std::uint64_t code = number(payload.substr(0, 2));
  const bool is_reserved = (code >= 1004 && code <= 1006) || (code >= 1015 && code < 3000);
  if (payload.size() == 1 || code < 1000 || code >= 5000 || is_reserved) return 1002;
  return scan(payload.substr(2)).is_whole ? code : 1007;
}

class Model {
 public:
  Model(MessageType type, std::string_view wire)
      : is_text_(type == MessageType::kText), wire_(wire) {
    while (outcome.close_code == 0 && wire_.size() >= 2) read_frame();
    add_text(message_.value_or(""));
  }

  Outcome outcome;

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = wire_.substr(0, size);
    wire_.remove_prefix(taken.size());
    is_cut_short_ |= taken.size() < size;
    return taken;
  }

  void add_text(std::string text) {
    std::ranges::replace(text, '\n', '\xFF');
    outcome.text += text;
  }

  std::uint64_t close_code_for_header(std::uint64_t first, std::uint64_t second) const {
    if (second < 128) return 1002;
    if (first >= 0x88 && first <= 0x8A) return second - 128 <= 125 ? 0 : 1002;
    if (message_) return first % 128 == 0 ? 0 : 1002;
    if (first % 128 != 1 && first % 128 != 2) return 1002;
    return (first % 128 == 1) == is_text_ ? 0 : 1003;
  }

  void read_frame() {
    const std::uint64_t first = number(take(1));
    const std::uint64_t second = number(take(1));
    outcome.close_code = close_code_for_header(first, second);
    if (outcome.close_code != 0) return;
    std::uint64_t length = second - 128;
    if (length >= 126) length = number(take(second == 254 ? 2 : 8));
    if (is_cut_short_) return;
    if (length > kLargestFrame) outcome.close_code = 1009;
    if ((second == 254 && length <= 125) ||
        (second == 255 && (length <= UINT16_MAX || length > INT64_MAX))) {
      outcome.close_code = 1002;
    }
    if (outcome.close_code != 0) return;
    const std::string_view mask = take(4);
    std::string payload(take(length));
    for (std::size_t at = 0; at < payload.size(); ++at) {
      payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
    }
    if (first % 128 <= 2) read_data(payload, first >= 128 && !is_cut_short_);
    if (first == 0x88 && !is_cut_short_) outcome.close_code = answer_to_close(payload);
    if (first == 0x89 && !is_cut_short_) outcome.pong = payload;
  }

  void read_data(const std::string& payload, bool ends_message) {
    if (!is_text_) {
      outcome.text += payload;
      message_ = ends_message ? std::nullopt : std::optional<std::string>("");
      return;
    }
    message_ = message_.value_or("") + payload;
    const Utf8 text = scan(*message_);
    if (text.good < message_->size() || (ends_message && !text.is_whole)) {
      message_->resize(text.good);
      outcome.close_code = 1007;
    } else if (ends_message) {
      add_text(*std::exchange(message_, {}));
      outcome.text += '\n';
    }
  }

  bool is_text_;
  std::string_view wire_;
  std::optional<std::string> message_;
  bool is_cut_short_ = false;
};

void check(MessageType type, std::string_view wire, std::size_t step, const Outcome& expected) {
  const auto websocket = make_websocket(type, kLargestFrame, /*ping_interval=*/{});
  std::string text;
  for (std::size_t at = 0; at < wire.size(); at += step) {
    text += websocket->unwrap(wire.substr(at, step));
  }
  require(text == expected.text, "the text is as expected");
  require(websocket->has_input_ended() == (expected.close_code != 0), "it ends when expected");

  core::BlockPool pool;
  websocket->end_output();
  const core::Block block = websocket->wrap({}, pool);
  std::string_view output = block.bytes();
  if (expected.pong) {
    const std::string pong =
        std::string{'\x8A', static_cast<char>(expected.pong->size())} + *expected.pong;
    require(output.starts_with(pong), "the last ping is answered");
    output.remove_prefix(pong.size());
  }
  require(output.starts_with('\x88') && output.size() <= 127 &&
              number(output.substr(1, 1)) == output.size() - 2,
          "one close frame follows");
  require(number(output.substr(2, 2)) == std::max<std::uint64_t>(expected.close_code, 1000),
          "the close code is as expected");
  require(!websocket->has_own_output(), "nothing follows the close");
}

// Random input seldom has valid headers, so this makes one of each byte that it is given: two
// bits choose the kind of frame, one whether it is final, and five its length.
std::string frames_from(MessageType type, std::string_view input) {
  const std::array<unsigned, 4> opcodes = {0, type == MessageType::kText ? 1U : 2U, 8, 9};
  constexpr std::string_view kMask = "\x5A\xC3\x0A\xFF";
  std::string wire;
  while (!input.empty()) {
    const unsigned choice = static_cast<std::uint8_t>(input.front());
    const std::string_view payload = input.substr(1, choice % 32);
    input.remove_prefix(1 + payload.size());
    wire += static_cast<char>((choice & 0x80U) | opcodes[choice / 32 % 4]);
    wire += static_cast<char>(0x80 + payload.size());
    wire += kMask;
    for (std::size_t at = 0; at < payload.size(); ++at) {
      wire += static_cast<char>(payload[at] ^ kMask[at % 4]);
    }
  }
  return wire;
}

}  // namespace
}  // namespace holler::net

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler::net;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (const MessageType type : {MessageType::kText, MessageType::kBinary}) {
    for (const std::string& wire : {std::string(input), frames_from(type, input)}) {
      const Outcome expected = Model(type, wire).outcome;
      check(type, wire, wire.size(), expected);
      check(type, wire, 1 + size % 7, expected);
    }
  }
  websocket_accept(input);
  return 0;
}
