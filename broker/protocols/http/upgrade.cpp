#include <fmt/format.h>

#include <string>
#include <utility>

#include "broker/core/limits.h"
#include "broker/net/websocket/websocket.h"
#include "broker/protocols/http/api_handlers.h"

namespace holler::http {

void upgrade_to_websocket(const Request& request, const Settings& settings,
                          session::SessionContext& context, Responder& responder) {
  const bool asks_to_upgrade = request.is_http_1_1 && request.lists("connection", "upgrade") &&
                               request.lists("upgrade", "websocket");
  const auto key = request.field("sec-websocket-key");
  std::string fields = field_line("Upgrade", "websocket") + field_line("Connection", "Upgrade");
  if (request.method != "GET" || !asks_to_upgrade ||
      request.field("sec-websocket-version") != net::kWebSocketVersion) {
    std::string text =
        fmt::format("{} takes a WebSocket of version {}", request.path, net::kWebSocketVersion);
    // By default, proxies drop those two fields but pass on the key.
    if (!asks_to_upgrade && key) {
      text +=
          "; a proxy must use HTTP/1.1 and pass on the Upgrade and Connection fields (nginx: "
          "proxy_http_version 1.1, and proxy_set_header for each)";
      context.transport().log_refusal(text);
    }
    Response response = error_response(426, {core::ErrorCode::kWrongProtocol, std::move(text)});
    response.fields += fields + field_line("Sec-WebSocket-Version", net::kWebSocketVersion);
    responder.respond(std::move(response));
  } else if (const auto accept = net::websocket_accept(key.value_or(""))) {
    const session::WebSocketEndpoint* found = settings.find_websocket(request.path);
    const auto endpoint = found ? *found : session::WebSocketEndpoint();
    fields += field_line("Sec-WebSocket-Accept", *accept);
    if (request.lists("sec-websocket-protocol", endpoint.subprotocol)) {
      fields += field_line("Sec-WebSocket-Protocol", endpoint.subprotocol);
    }
    context.transport().send(fmt::format("HTTP/1.1 101 Switching Protocols\r\n{}\r\n", fields));
    // No message is longer, even with every byte escaped. The next session applies exact limits.
    const std::size_t longest = 4 * context.broker().limits.max_payload + 2 * core::kMaxHeadersSize;
    context.transport().hand_over(
        request.path,
        net::make_websocket(endpoint.messages, longest, settings.keep_alive_interval()));
  } else {
    responder.refuse({core::ErrorCode::kSyntax, "Sec-WebSocket-Key is 16 bytes in base64"});
  }
}

}  // namespace holler::http
