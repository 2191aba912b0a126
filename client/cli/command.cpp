#include "client/cli/command.h"

#include <fmt/format.h>

#include "client/cli/output.h"

namespace holler::cli {
namespace {

// The two texts end what is said when the connection breaks, and when it is back.
Client connect_lastingly(const Context& context, const std::function<void(std::string_view)>& tell,
                         const std::string& while_away, const std::string& on_return) {
  // Whether the broker has refused to restore the subscription since the last break.
  const auto refused = std::make_shared<bool>(false);
  const auto on_event = [=](const Event& event) {
    if (event.kind == Event::Kind::kDisconnected) {
      *refused = false;
      tell(fmt::format("lost {} ({}); {}", event.url,
                       event.reason ? event.reason->what() : "closed", while_away));
    } else if (event.kind == Event::Kind::kReconnected && !*refused) {
      tell(fmt::format("subscribed again at {}{}", event.url, on_return));
    }
  };
  const auto on_error = [=](const Error& error) {
    if (error.code() == Error::kDenied || error.code() == Error::kNoQueue) *refused = true;
    tell(error.what());
  };
  // Only a new run can bring a new password, so a refused login ends this one.
  Options options{.name = context.name,
                  .login_patience = Duration::zero(),
                  .on_event = on_event,
                  .on_error = on_error};
  context.credentials.apply_to(options);
  return Client::connect(context.url, std::move(options));
}

}  // namespace

Client Context::connect(Options options) const {
  options.name = name;
  options.reconnect = false;
  credentials.apply_to(options);
  return Client::connect(url, std::move(options));
}

Client Context::connect_to_listen(std::function<void(std::string_view)> tell) const {
  if (!tell) tell = note;
  return connect_lastingly(*this, tell, "messages are missed until it is back",
                           "; may have missed messages");
}

Client Context::connect_to_resume() const {
  return connect_lastingly(*this, note, "waiting until it is back", "");
}

}  // namespace holler::cli
