#include "broker/protocols/http/protocol.h"

#include <memory>

#include "broker/core/config/value_types.h"
#include "broker/net/config/address_types.h"
#include "broker/protocols/http/session.h"

namespace holler::http {

session::Protocol protocol() {
  auto http = std::make_shared<Settings>();
  return {
      .name = "http",
      .port_key = "http_port",
      .port_help = "Port for HTTP, WebSocket and the console",
      .default_port_offset = 2,
      .logs_in_each_request = true,
      .chooses_namespace = true,
      .settles_on_new_connections = true,
      .settings = {core::make_setting("http.origins", http->origins, net::origin_list(),
                                      "Other sites whose pages may use the broker"),
                   core::make_setting("http.hosts", http->hosts, net::host_list(),
                                      "Further names that a broker without logins answers to"),
                   core::make_setting(
                       "http.proxies", http->proxies, net::network_list(),
                       "HTTP proxies, whose X-Forwarded-For, -Host and -Proto count"),
                   core::make_setting("http.timeout", http->timeout,
                                      core::time_from(core::Duration(1)),
                                      "How long a request may stall, or a connection be idle")},
      .on_listening = [http](const session::Listeners& listeners) { http->listeners = listeners; },
      .make_session =
          [http](session::SessionContext& context) {
            return std::make_unique<Session>(context, http);
          }};
}

}  // namespace holler::http
