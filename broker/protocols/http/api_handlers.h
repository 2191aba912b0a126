#pragma once

#include <functional>
#include <string_view>

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/protocols/http/settings.h"
#include "broker/session/context.h"

namespace holler::http {

// Runs the routes that have a single response, which is all but event streams and WebSockets.
class ApiHandlers {
 public:
  ApiHandlers(session::SessionContext& context, const Settings& settings, Responder& responder)
      : context_(context), settings_(settings), responder_(responder) {}

  void run(const Call& call, const Request& request);

 private:
  void publish(const Call& call, const Request& request);
  void list_topics(std::string_view filter);
  void kick(std::string_view id);
  void peek(const Call& call);
  void show_stats();
  void show_metrics();
  void show_health();
  void show_readiness(const Request& request);
  void submit(engine::Command command, std::function<Json(const engine::Answer&)> describe);

  session::SessionContext& context_;
  const Settings& settings_;
  Responder& responder_;
};

}  // namespace holler::http
