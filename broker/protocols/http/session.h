#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "broker/net/events.h"
#include "broker/protocols/http/json.h"
#include "broker/protocols/http/request_reader.h"
#include "broker/protocols/http/response.h"
#include "broker/protocols/http/routes.h"
#include "broker/protocols/http/settings.h"
#include "broker/session/context.h"
#include "broker/session/session.h"

namespace holler::http {

// Answers a connection's requests, one at a time and so in order. What each route does is in
// operations.cpp, event streams are in streaming.cpp, and the way to a WebSocket is in upgrade.cpp.
class Session final : public session::Session, private session::MessageSink {
 public:
  Session(session::SessionContext& context, std::shared_ptr<const Settings> http);

 private:
  enum class Phase : std::uint8_t { kHead, kLoggingIn, kBody, kAnswering, kStreaming };

  // What is needed to answer a request, and so outlasts its bytes.
  struct Exchange {
    std::variant<Call, Response> call;
    std::string cors_fields;
    std::optional<Response> held_answer;
    bool keep_alive = false;
    bool wants_body = true;
    bool wants_challenge = true;
    bool is_event_source = false;
  };

  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  session::Sinks sinks() override { return {.messages = this}; }
  void on_resumed() override { restart_clock(); }
  void on_login(const core::Refusal& error) override;
  void on_closing(bool discard_backlog) override;
  void write_final_error(const core::Error& error) override;
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  void on_gap(const session::Gap& gap) override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;
  bool is_reading() const {
    return context_.transport().is_open() && (phase_ == Phase::kHead || phase_ == Phase::kBody);
  }
  // False if it needs more.
  bool read_from(std::string_view& input);
  void refuse_unreadable(const RequestReader::Failure& failure);
  void begin_request();
  bool is_public() const;
  void refuse_and_log(const core::Error& error);
  void identify_caller();
  Login login_needed() const;
  void respond(Response response);
  void respond(const Json& object) { respond(Response{.body = object.line()}); }
  void write(Response response);
  core::Duration longest_silence() const;
  void restart_clock();
  void on_clock();

  void run(const Call& call);
  void publish_body(const Call& call);
  void confirm(const core::Refusal& error, const std::string& topic);
  void show_topics(std::string_view filter);
  void show_connections();
  void close_connection(std::string_view id);
  void peek(const Call& call);
  void show_stats();
  void show_metrics();
  void show_health();
  void show_readiness();
  void ask_storage(engine::Order order, std::function<Json(const engine::Answer&)> describe);

  void follow(const Call& call);
  void follow_live(const std::string& pattern);
  void replay(const std::string& pattern, engine::ReplayStart start, bool is_reconnection);
  void replay_what_remains(const std::string& pattern, std::uint64_t after);
  void subscribe_from(engine::ReplayStart start, const std::string& pattern,
                      session::AnswerCallback on_start);
  void open_stream(std::string_view pattern);

  void upgrade();

  session::SessionContext& context_;
  const std::shared_ptr<const Settings> http_;
  std::unique_ptr<const net::Address> proxy_;  // The peer, if it is a named HTTP proxy.
  std::optional<RequestReader> reader_;
  Exchange exchange_;
  net::Timer clock_;
  std::size_t body_since_restart_ = 0;
  std::uint64_t taken_at_last_look_ = 0;
  std::uint64_t seen_until_ = 0;  // A stream's reader has had every seq up to this.
  Phase phase_ = Phase::kHead;
  bool has_answered_ = false;
  bool consuming_ = false;  // Inside on_input(), where the request may be in use.
  bool leaves_in_silence_ = false;
};

}  // namespace holler::http
