#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/management/codec/body.h"
#include "broker/protocols/http/management/codec/listing.h"
#include "broker/protocols/http/management/turn.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"

namespace holler::http::management {

// The error in RabbitMQ's form.
Response rabbitmq_error(int status, const core::Error& error);

// The values of a route's placeholders, decoded.
struct PathNames {
  std::string name;  // Of a queue, an exchange, a connection, or a binding's source.
  std::string destination;
  bool to_exchange = false;
  std::string properties_key;
};

// A command, and the namespace to run it in.
struct Step {
  const core::Namespace* where = nullptr;
  engine::Command command;
};

using Answers = std::vector<engine::Answer>;

// One request to a management route, until its response. Callbacks keep it alive.
class ApiCall : public std::enable_shared_from_this<ApiCall> {
 public:
  ApiCall(session::SessionContext& context, Responder& responder)
      : context_(context), responder_(responder) {}

  session::SessionContext& context() const { return context_; }
  Responder& responder() const { return responder_; }
  const core::User* user() const { return context_.login().user(); }
  // Null unless it exists and the user belongs to it.
  const core::Namespace* find_vhost(std::string_view name) const;
  // The one that the path names, or else all that the user belongs to.
  std::vector<const core::Namespace*> vhosts() const;

  // Runs `action`, and responds with the error if that throws a Rejection.
  void guard(const std::function<void()>& action) const;
  // Runs `action` under guard() once the call has a Turn. It keeps that until it is destroyed or
  // end_turn() is called, which must happen when the connection closes.
  void in_turn(Turn::Kind kind, std::function<void()> action);
  void end_turn();
  // Runs the steps in order, and passes their answers to `done`, under guard().
  void try_all(std::vector<Step> steps, std::function<void(const Answers&)> done);
  // The same, but any refusal becomes the response.
  void run_all(std::vector<Step> steps, std::function<void(const Answers&)> done);
  // Runs a command in the path's virtual host, and responds with 204.
  void run(engine::Command command);

  void respond(const Tree& tree, int status = 200) const;
  void respond_empty(int status) const { responder_.respond({.status = status}); }
  void respond_with_list(const Rows& rows) const;
  void respond_with_list(const Tree& rows) const { respond_with_list(rows_of(rows)); }
  void respond_with_row(Tree row) const;
  void refuse(const core::Error& error) const;

  const core::Namespace* vhost = nullptr;  // The one that the path names.
  PathNames path;
  Fields parameters;
  // These two are valid only until the handler returns.
  std::string_view body;
  std::string_view content_type;

 private:
  struct Run;
  void submit_more(const std::shared_ptr<Run>& run);

  session::SessionContext& context_;
  Responder& responder_;
  std::unique_ptr<Turn> turn_;
  std::function<void()> waiting_action_;  // It keeps the call alive.
};

[[noreturn]] void reject_as_missing();

}  // namespace holler::http::management
