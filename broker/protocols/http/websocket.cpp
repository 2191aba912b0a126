#include "broker/protocols/http/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/websocket_reader.h"

namespace holler::http {
namespace {

void append_big_endian(std::string& out, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

void append_frame(std::string& out, Opcode opcode, bool is_final, std::string_view payload) {
  out += static_cast<char>(static_cast<unsigned>(opcode) | (is_final ? 0x80U : 0U));
  if (payload.size() < 126) {
    append_big_endian(out, payload.size(), 1);
  } else {
    const bool is_short = payload.size() <= UINT16_MAX;
    append_big_endian(out, is_short ? 126 : 127, 1);
    append_big_endian(out, payload.size(), is_short ? 2 : 8);
  }
  out += payload;
}

class WebSocket final : public net::Framing {
 public:
  WebSocket(std::size_t largest_frame, core::Duration ping_interval)
      : reader_(largest_frame), ping_interval_(ping_interval) {}

  std::string unwrap(std::string_view wire) override { return reader_.read(wire); }
  bool has_input_ended() const override { return reader_.end().has_value(); }
  core::Block wrap(std::string_view lines, core::BlockPool& pool) override;
  bool has_own_output() const override {
    return !closed_ && (closing_ || owes_ping_ || reader_.has_ping());
  }
  core::Duration ping_interval() const override { return ping_interval_; }
  void ping() override { owes_ping_ = true; }
  void explain_end(core::ErrorCode code) override;
  void end_output() override { closing_ = true; }

 private:
  WebSocketReader reader_;
  const core::Duration ping_interval_;
  WebSocketReader::End own_end_{CloseCode::kNormal, {}};  // Unless the reader has one.
  bool output_is_mid_line_ = false;
  bool owes_ping_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

void WebSocket::explain_end(core::ErrorCode code) {
  own_end_ = {CloseCode::kPolicyViolation, core::name(code)};
  if (code == core::ErrorCode::kShuttingDown) own_end_.code = CloseCode::kGoingAway;
  if (code == core::ErrorCode::kTooLong) own_end_.code = CloseCode::kTooBig;
}

core::Block WebSocket::wrap(std::string_view lines, core::BlockPool& pool) {
  std::string wire;
  wire.reserve(lines.size() + lines.size() / 16);
  if (const auto ping = reader_.take_ping()) append_frame(wire, Opcode::kPong, true, *ping);
  if (std::exchange(owes_ping_, false)) append_frame(wire, Opcode::kPing, true, {});
  while (!lines.empty()) {
    const std::size_t size = lines.size();
    const std::string_view line = core::take_until(lines, '\n');
    const bool continues = std::exchange(output_is_mid_line_, line.size() == size);
    append_frame(wire, continues ? Opcode::kContinuation : Opcode::kText, !output_is_mid_line_,
                 line);
  }
  if (closing_ && !std::exchange(closed_, true)) {
    const WebSocketReader::End end = reader_.end().value_or(own_end_);
    std::string payload;
    append_big_endian(payload, static_cast<std::uint16_t>(end.code), 2);
    append_frame(wire, Opcode::kClose, true, payload.append(end.reason));
  }
  core::Block block = pool.take(wire.size());
  std::ranges::copy(wire, block.append(wire.size()));
  return block;
}

}  // namespace

std::optional<std::string> websocket_accept(std::string_view key) {
  constexpr std::size_t kKeySize = 24;  // 16 bytes in base64.
  if (key.size() != kKeySize || !key.ends_with("==")) return std::nullopt;
  const std::string input = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(input.data()), input.size(), digest.data());
  std::array<unsigned char, 2 * digest.size()> encoded{};
  const int size = EVP_EncodeBlock(encoded.data(), digest.data(), digest.size());
  return std::string(encoded.data(), encoded.data() + size);
}

std::unique_ptr<net::Framing> make_websocket(std::size_t largest_frame,
                                             core::Duration ping_interval) {
  return std::make_unique<WebSocket>(largest_frame, ping_interval);
}

}  // namespace holler::http
