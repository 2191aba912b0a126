#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "broker/protocols/http/codec/batch.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"

// A caller that opens a new connection each time can be slowed only by a late response, so these
// two hold theirs back while the client is paused.
namespace holler::http {

void publish(const Call& call, const Request& request, session::SessionContext& context,
             Responder& responder);

// Runs POST /v1/batch. Each message is accepted or refused on its own.
class BatchPublisher {
 public:
  BatchPublisher(session::SessionContext& context, Responder& responder)
      : context_(context), responder_(responder) {}

  void start(const Request& request);
  // Publishes more of the batch that is under way, if there is one, as far as flow control allows.
  void resume();
  // For a connection that closes: the response to a batch of which only a part is published.
  std::optional<Response> cut_short() const;

 private:
  struct Batch {
    std::vector<BatchMessage> messages;
    std::size_t next = 0;
    std::vector<std::optional<Json>> results;
    std::size_t unanswered = 0;
    std::size_t refused = 0;

    bool is_published() const { return next == messages.size(); }
    Response response() const;
  };

  void respond_if_done();

  session::SessionContext& context_;
  Responder& responder_;
  std::unique_ptr<Batch> batch_;
};

}  // namespace holler::http
