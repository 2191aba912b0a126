#include "broker/net/websocket/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/net/websocket/websocket_reader.h"

namespace holler::net {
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

class WebSocket final : public Framing {
 public:
  WebSocket(MessageType type, std::size_t max_frame_size, core::Duration ping_interval)
      : reader_(type, max_frame_size), ping_interval_(ping_interval) {}

  std::string unwrap(std::string_view wire) override { return reader_.read(wire); }
  bool has_input_ended() const override { return reader_.end().has_value(); }
  core::Block wrap(std::string_view bytes, core::BlockPool& pool) override;
  std::size_t best_cut(std::string_view bytes) const override {
    const std::size_t end = is_text() ? bytes.rfind('\n') : std::string_view::npos;
    return end == std::string_view::npos ? bytes.size() : end + 1;
  }
  bool has_own_output() const override {
    return !has_sent_close_ && (close_due_ || ping_due_ || reader_.has_ping());
  }
  core::Duration ping_interval() const override { return ping_interval_; }
  void ping() override { ping_due_ = true; }
  void explain_end(core::ErrorCode code) override;
  void end_output() override { close_due_ = true; }

 private:
  bool is_text() const { return reader_.type() == MessageType::kText; }

  WebSocketReader reader_;
  const core::Duration ping_interval_;
  WebSocketReader::Close own_close_{CloseCode::kNormal, {}};  // Unless the reader has one.
  bool output_is_mid_line_ = false;
  bool ping_due_ = false;
  bool close_due_ = false;
  bool has_sent_close_ = false;
};

void WebSocket::explain_end(core::ErrorCode code) {
  own_close_ = {CloseCode::kPolicyViolation, core::name(code)};
  if (code == core::ErrorCode::kShuttingDown) own_close_.code = CloseCode::kGoingAway;
  if (code == core::ErrorCode::kTooLong) own_close_.code = CloseCode::kTooBig;
}

core::Block WebSocket::wrap(std::string_view bytes, core::BlockPool& pool) {
  std::string wire;
  wire.reserve(bytes.size() + bytes.size() / 16);
  if (const auto ping = reader_.take_ping()) append_frame(wire, Opcode::kPong, true, *ping);
  if (std::exchange(ping_due_, false)) append_frame(wire, Opcode::kPing, true, {});
  if (!is_text() && !bytes.empty()) append_frame(wire, Opcode::kBinary, true, bytes);
  while (is_text() && !bytes.empty()) {
    const std::size_t size = bytes.size();
    const std::string_view line = core::take_until(bytes, '\n');
    const bool continues = std::exchange(output_is_mid_line_, line.size() == size);
    append_frame(wire, continues ? Opcode::kContinuation : Opcode::kText, !output_is_mid_line_,
                 line);
  }
  if (close_due_ && !std::exchange(has_sent_close_, true)) {
    const WebSocketReader::Close end = reader_.end().value_or(own_close_);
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

std::unique_ptr<Framing> make_websocket(MessageType type, std::size_t max_frame_size,
                                        core::Duration ping_interval) {
  return std::make_unique<WebSocket>(type, max_frame_size, ping_interval);
}

}  // namespace holler::net
