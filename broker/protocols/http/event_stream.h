#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"
#include "broker/session/sinks.h"

namespace holler::http {

// Runs GET /v1/topics/PATTERN/events: one lossy subscription, optionally from history, that is
// written as Server-Sent Events until the connection closes.
class EventStream final : public session::MessageSink {
 public:
  EventStream(session::SessionContext& context, Responder& responder)
      : context_(context), responder_(responder) {}

  void start(const Call& call, const Request& request);
  // Does nothing before the stream has begun.
  void warn_if_draining();

 private:
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  void on_gap(const session::Gap& gap) override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;

  void subscribe_live(const std::string& pattern);
  void replay(const std::string& pattern, engine::ReplayStart start, bool is_reconnection);
  void replay_after_gap(const std::string& pattern, std::uint64_t after);
  void subscribe_from(engine::ReplayStart start, const std::string& pattern,
                      session::AnswerCallback on_start);
  void open(std::string_view pattern);

  session::SessionContext& context_;
  Responder& responder_;
  std::uint64_t last_seen_ = 0;  // The client already has every seq up to this one.
  bool is_open_ = false;
};

}  // namespace holler::http
