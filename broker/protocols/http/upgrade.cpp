#include <fmt/format.h>

#include "broker/core/limits.h"
#include "broker/core/text.h"
#include "broker/protocols/http/session.h"
#include "broker/protocols/http/websocket.h"

namespace holler::http {
namespace {

bool lists_token(const Request& request, std::string_view name, std::string_view token) {
  for (const Field& field : request.fields) {
    if (field.name != name) continue;
    for (std::string_view rest = field.value; !rest.empty();) {
      if (core::equal_ignoring_case(core::trim_blanks(core::take_until(rest, ',')), token)) {
        return true;
      }
    }
  }
  return false;
}

bool asks_for_websocket(const Request& request) {
  return request.method == "GET" && request.is_http_1_1 &&
         lists_token(request, "connection", "upgrade") &&
         lists_token(request, "upgrade", "websocket") &&
         request.field("sec-websocket-version") == kWebSocketVersion;
}

}  // namespace

void Session::upgrade() {
  const Request& request = reader_->request();
  const std::string offer =
      field_line("Upgrade", "websocket") + field_line("Connection", "Upgrade");
  if (!asks_for_websocket(request)) {
    Response response =
        refusal(426, {core::ErrorCode::kWrongProtocol,
                      fmt::format("/ws takes a WebSocket of version {}", kWebSocketVersion)});
    response.fields += offer + field_line("Sec-WebSocket-Version", kWebSocketVersion);
    respond(std::move(response));
  } else if (const auto accept =
                 websocket_accept(request.field("sec-websocket-key").value_or(""))) {
    send(fmt::format("HTTP/1.1 101 Switching Protocols\r\n{}{}\r\n", offer,
                     field_line("Sec-WebSocket-Accept", *accept)));
    hand_over();
  } else {
    respond(refusal({core::ErrorCode::kSyntax, "Sec-WebSocket-Key is 16 bytes in base64"}));
  }
}

std::unique_ptr<runtime::Client> Session::make_successor(runtime::Shard& shard,
                                                         net::Stream stream) {
  // No line is longer, even with every byte escaped. The line session applies the exact limits.
  stream.framing = make_websocket(4 * settings().limits.max_payload + 2 * core::kMaxHeadersSize);
  return make_line_session_(shard, std::move(stream));
}

}  // namespace holler::http
