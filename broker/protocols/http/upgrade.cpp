#include <fmt/format.h>

#include "broker/core/limits.h"
#include "broker/protocols/http/session.h"
#include "broker/protocols/http/websocket.h"

namespace holler::http {
namespace {

bool asks_to_upgrade(const Request& request) {
  return request.is_http_1_1 && request.lists("connection", "upgrade") &&
         request.lists("upgrade", "websocket");
}

bool asks_for_websocket(const Request& request) {
  return request.method == "GET" && asks_to_upgrade(request) &&
         request.field("sec-websocket-version") == kWebSocketVersion;
}

}  // namespace

void Session::upgrade() {
  const Request& request = reader_->request();
  const std::string offer =
      field_line("Upgrade", "websocket") + field_line("Connection", "Upgrade");
  if (!asks_for_websocket(request)) {
    std::string text = fmt::format("/ws takes a WebSocket of version {}", kWebSocketVersion);
    // Proxies drop the two fields unless told otherwise, and pass on the key.
    if (!asks_to_upgrade(request) && request.field("sec-websocket-key")) {
      text +=
          "; a proxy must use HTTP/1.1 and pass on the Upgrade and Connection fields (nginx: "
          "proxy_http_version 1.1, and proxy_set_header for each)";
      context_.transport().log_refusal(text);
    }
    Response response = refusal(426, {core::ErrorCode::kWrongProtocol, std::move(text)});
    response.fields += offer + field_line("Sec-WebSocket-Version", kWebSocketVersion);
    respond(std::move(response));
  } else if (const auto accept =
                 websocket_accept(request.field("sec-websocket-key").value_or(""))) {
    context_.transport().send(fmt::format("HTTP/1.1 101 Switching Protocols\r\n{}{}\r\n", offer,
                                          field_line("Sec-WebSocket-Accept", *accept)));
    // No line is longer, even with every byte escaped. The line session applies the exact limits.
    const std::size_t longest =
        4 * context_.broker().limits.max_payload + 2 * core::kMaxHeadersSize;
    context_.transport().hand_over(request.path, make_websocket(longest, longest_silence()));
  } else {
    respond(refusal({core::ErrorCode::kSyntax, "Sec-WebSocket-Key is 16 bytes in base64"}));
  }
}

}  // namespace holler::http
