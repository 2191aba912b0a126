#include "broker/protocols/http/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <utility>

#include "broker/core/text.h"

namespace holler::http {
namespace {

void append_big_endian(std::string& out, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

// Not through wslay, which would copy each message into a queue with no bound.
void append_frame(std::string& out, wslay_opcode opcode, bool is_final, std::string_view payload) {
  out += static_cast<char>(opcode | (is_final ? 0x80U : 0U));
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
  explicit WebSocket(std::size_t largest_frame);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;

  std::string unwrap(std::string_view wire) override;
  bool has_input_ended() const override { return input_ended_; }
  core::Block wrap(std::string_view lines, core::BlockPool& pool) override;
  bool has_own_output() const override { return !closed_ && (closing_ || pong_); }
  void explain_end(core::ErrorCode code) override;
  void end_output() override { closing_ = true; }

 private:
  using Context = std::unique_ptr<wslay_event_context, decltype(&wslay_event_context_free)>;

  static WebSocket& of(void* self) { return *static_cast<WebSocket*>(self); }
  static const wslay_event_callbacks kCallbacks;

  ssize_t give_wire(std::uint8_t* buffer, std::size_t room);
  void on_frame(std::uint8_t opcode);
  void on_chunk(std::string_view chunk);
  void on_message(std::uint8_t opcode, std::string_view control_payload);
  void end_input(std::uint16_t code);

  Context context_{nullptr, wslay_event_context_free};
  std::string_view wire_;  // These two are in use only within unwrap().
  std::string text_;
  // Only the last ping needs an answer, so a flood of them piles nothing up.
  std::optional<std::string> pong_;
  std::uint16_t close_code_ = WSLAY_CODE_NORMAL_CLOSURE;
  std::string_view close_reason_;
  bool in_text_frame_ = false;
  bool input_ended_ = false;
  bool output_is_mid_line_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

constexpr wslay_event_callbacks WebSocket::kCallbacks = {
    .recv_callback = [](wslay_event_context*, std::uint8_t* buffer, std::size_t room, int,
                        void* self) { return of(self).give_wire(buffer, room); },
    // What wslay answers is dropped: wrap() sends the same, in its place among the lines.
    .send_callback = [](wslay_event_context*, const std::uint8_t*, std::size_t size, int,
                        void*) { return static_cast<ssize_t>(size); },
    .on_frame_recv_start_callback = [](wslay_event_context*,
                                       const wslay_event_on_frame_recv_start_arg* frame,
                                       void* self) { of(self).on_frame(frame->opcode); },
    .on_frame_recv_chunk_callback =
        [](wslay_event_context*, const wslay_event_on_frame_recv_chunk_arg* chunk, void* self) {
          of(self).on_chunk(as_text(chunk->data, chunk->data_length));
        },
    .on_msg_recv_callback =
        [](wslay_event_context*, const wslay_event_on_msg_recv_arg* message, void* self) {
          of(self).on_message(message->opcode, as_text(message->msg, message->msg_length));
        },
};

WebSocket::WebSocket(std::size_t largest_frame) {
  wslay_event_context* context = nullptr;
  if (wslay_event_context_server_init(&context, &kCallbacks, this) != 0) throw std::bad_alloc();
  context_.reset(context);
  wslay_event_config_set_no_buffering(context, 1);
  wslay_event_config_set_max_recv_msg_length(context, largest_frame);
}

std::string WebSocket::unwrap(std::string_view wire) {
  wire_ = wire;
  while (!wire_.empty() && !input_ended_) {
    if (wslay_event_recv(context_.get()) != 0) end_input(WSLAY_CODE_PROTOCOL_ERROR);
    wslay_event_send(context_.get());
    if (wslay_event_get_close_sent(context_.get()) != 0) {
      end_input(wslay_event_get_status_code_sent(context_.get()));
    }
  }
  return std::exchange(text_, {});
}

ssize_t WebSocket::give_wire(std::uint8_t* buffer, std::size_t room) {
  if (wire_.empty()) {
    wslay_event_set_error(context_.get(), WSLAY_ERR_WOULDBLOCK);
    return -1;
  }
  const std::size_t size = wire_.copy(reinterpret_cast<char*>(buffer), room);
  wire_.remove_prefix(size);
  return static_cast<ssize_t>(size);
}

void WebSocket::on_frame(std::uint8_t opcode) {
  in_text_frame_ = opcode == WSLAY_TEXT_FRAME || opcode == WSLAY_CONTINUATION_FRAME;
  if (opcode == WSLAY_BINARY_FRAME) end_input(WSLAY_CODE_UNSUPPORTED_DATA);
}

void WebSocket::on_chunk(std::string_view chunk) {
  if (!in_text_frame_) return;
  text_ += chunk;
  std::replace(text_.end() - std::ssize(chunk), text_.end(), '\n', kInnerLineEnd);
}

void WebSocket::on_message(std::uint8_t opcode, std::string_view control_payload) {
  if (opcode == WSLAY_TEXT_FRAME) text_ += '\n';
  if (opcode == WSLAY_PING) pong_ = control_payload;
}

void WebSocket::end_input(std::uint16_t code) {
  if (std::exchange(input_ended_, true)) return;
  wslay_event_shutdown_read(context_.get());
  if (code != WSLAY_CODE_NO_STATUS_RCVD) close_code_ = code;
  if (code == WSLAY_CODE_UNSUPPORTED_DATA) close_reason_ = "send each line as a text message";
}

void WebSocket::explain_end(core::ErrorCode code) {
  if (input_ended_) return;
  close_reason_ = core::name(code);
  if (code == core::ErrorCode::kShuttingDown) {
    close_code_ = WSLAY_CODE_GOING_AWAY;
  } else if (code == core::ErrorCode::kTooLong) {
    close_code_ = WSLAY_CODE_MESSAGE_TOO_BIG;
  } else {
    close_code_ = WSLAY_CODE_POLICY_VIOLATION;
  }
}

core::Block WebSocket::wrap(std::string_view lines, core::BlockPool& pool) {
  std::string wire;
  wire.reserve(lines.size() + lines.size() / 16);
  if (const auto pong = std::exchange(pong_, {})) append_frame(wire, WSLAY_PONG, true, *pong);
  while (!lines.empty()) {
    const std::size_t size = lines.size();
    const std::string_view line = core::take_until(lines, '\n');
    const bool continues = std::exchange(output_is_mid_line_, line.size() == size);
    append_frame(wire, continues ? WSLAY_CONTINUATION_FRAME : WSLAY_TEXT_FRAME,
                 !output_is_mid_line_, line);
  }
  if (closing_ && !std::exchange(closed_, true)) {
    std::string payload;
    append_big_endian(payload, close_code_, 2);
    append_frame(wire, WSLAY_CONNECTION_CLOSE, true, payload.append(close_reason_));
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

std::unique_ptr<net::Framing> make_websocket(std::size_t largest_frame) {
  return std::make_unique<WebSocket>(largest_frame);
}

}  // namespace holler::http
