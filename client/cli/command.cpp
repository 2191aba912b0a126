#include "client/cli/command.h"

#include <fmt/core.h>

#include "client/cli/output.h"

namespace holler::cli {

Client Context::connect(Options options) const {
  options.name = name;
  options.reconnect = false;
  return Client::connect(url, std::move(options));
}

Client Context::connect_to_listen(std::function<void(std::string_view)> tell) const {
  if (!tell) tell = note;
  const auto on_event = [tell](const Event& event) {
    if (event.kind == Event::Kind::kDisconnected) {
      tell(fmt::format("lost {} ({}); messages are missed until it is back", event.url,
                       event.reason ? event.reason->what() : "closed"));
    } else if (event.kind == Event::Kind::kReconnected) {
      tell(fmt::format("subscribed again at {}; may have missed messages", event.url));
    }
  };
  const auto on_error = [tell](const Error& error) { tell(error.what()); };
  return Client::connect(url, {.name = name, .on_event = on_event, .on_error = on_error});
}

}  // namespace holler::cli
