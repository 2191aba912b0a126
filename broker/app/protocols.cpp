#include "broker/app/protocols.h"

#include <memory>

#include "broker/core/config/value_types.h"
#include "broker/net/config/address_types.h"
#include "broker/protocols/amqp/protocol.h"
#include "broker/protocols/frame/protocol.h"
#include "broker/protocols/http/protocol.h"
#include "broker/protocols/line/protocol.h"

namespace holler::app {

namespace {

session::Protocol with_port_help(session::Protocol protocol, std::string_view help) {
  protocol.port_help = help;
  return protocol;
}

session::Protocol http_protocol() {
  auto http = std::make_shared<http::Settings>();
  auto started = std::make_shared<session::Protocol>();
  session::Protocol protocol = http::protocol({});
  protocol.port_help = "Port for HTTP, WebSocket and the console";
  protocol.settings = {
      core::make_setting("http.origins", http->origins, net::origin_list(),
                         "Other sites whose pages may use the broker"),
      core::make_setting("http.hosts", http->hosts, net::host_list(),
                         "Further names that a broker without logins answers to"),
      core::make_setting("http.proxies", http->proxies, net::network_list(),
                         "HTTP proxies, whose X-Forwarded-For, -Host and -Proto count"),
      core::make_setting("http.timeout", http->timeout, core::time_from(core::Duration(1)),
                         "How long a request may stall, or a connection be idle")};
  protocol.on_listening = [http, started](const session::Endpoints& endpoints) {
    for (const auto& [service, number, tls] : endpoints.ports)
      http->ports.push_back({service, number, tls});
    *started = http::protocol(*http);
  };
  protocol.make_session = [started](session::SessionContext& context) {
    return started->make_session(context);
  };
  return protocol;
}

}  // namespace

// Help, logs and errors list them in this order.
std::vector<session::Protocol> built_in_protocols() {
  return {
      with_port_help(line::protocol(), "Port for lines; 0 picks a free one, off closes it"),
      with_port_help(frame::protocol(), "Port for Protocol Buffers frames"),
      http_protocol(),
      amqp::protocol(),
  };
}

}  // namespace holler::app
