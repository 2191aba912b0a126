#include "client/cli/command.h"

#include <fmt/format.h>

#include "client/cli/output/output.h"

namespace holler::cli {
namespace {

// The hints end the notices that the connection has broken, and that it is back.
Client connect_with_reconnect(const Context& context,
                              const std::function<void(std::string_view)>& notify,
                              const std::string& disconnect_hint,
                              const std::string& reconnect_hint) {
  // Whether the broker has refused to restore the subscription since the last break.
  const auto refused = std::make_shared<bool>(false);
  const auto on_event = [=](const Event& event) {
    if (event.kind == Event::Kind::kDisconnected) {
      *refused = false;
      notify(fmt::format("lost {} ({}); {}", event.url,
                         event.reason ? event.reason->what() : "closed", disconnect_hint));
    } else if (event.kind == Event::Kind::kReconnected && !*refused) {
      notify(fmt::format("subscribed again at {}{}", event.url, reconnect_hint));
    }
  };
  const auto on_error = [=](const Error& error) {
    if (error.code() == Error::kDenied || error.code() == Error::kNoQueue) *refused = true;
    notify(error.what());
  };
  // The password cannot change while the command runs, so a refused login is not retried. One with
  // a token file still is.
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
  // A failed renewal has no caller to throw to. Other failures reach the command through its calls.
  if (options.get_token) {
    options.on_error = [](const Error& error) {
      if (error.code() == Error::kCallback || error.code() == Error::kAuth) note(error.what());
    };
  }
  return Client::connect(url, std::move(options));
}

Client Context::connect_to_listen(std::function<void(std::string_view)> notify) const {
  if (!notify) notify = note;
  return connect_with_reconnect(*this, notify, "messages are missed until it is back",
                                "; may have missed messages");
}

Client Context::connect_to_resume() const {
  return connect_with_reconnect(*this, note, "waiting until it is back", "");
}

}  // namespace holler::cli
