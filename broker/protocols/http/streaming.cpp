#include "broker/protocols/http/event_stream.h"
#include "broker/protocols/http/session.h"

namespace holler::http {

using core::ErrorCode;
using engine::Answer;

void Session::follow(const Call& call) {
  // A browser repeats its URL when it reconnects, so the field overrides that.
  const std::string_view last_id = reader_->request().field("last-event-id").value_or("");
  const auto after = last_id.empty() ? value_of(call.parameters, "after") : last_id;
  const auto last = last_id.empty() ? value_of(call.parameters, "last") : std::nullopt;
  const auto number = core::parse_number(after.value_or(last.value_or("")));
  if (!after && !last) {
    follow_live(call.argument);
  } else if (after && last) {
    respond(refusal({ErrorCode::kSyntax, "choose last or after"}));
  } else if (!number) {
    respond(refusal({ErrorCode::kSyntax, "after, last and Last-Event-ID are whole numbers"}));
  } else {
    replay(call.argument,
           after ? engine::ReplayStart{number} : engine::ReplayStart{.last = *number},
           /*is_reconnection=*/!last_id.empty());
  }
}

void Session::follow_live(const std::string& pattern) {
  const core::Refusal error = context_.topics().subscribe(pattern);
  error ? respond(refusal(*error)) : open_stream(pattern);
}

// A browser that is refused never tries again, so what is lost is told within the stream.
void Session::replay(const std::string& pattern, engine::ReplayStart start, bool is_reconnection) {
  subscribe_from(start, pattern, [=, this](const Answer& answer) {
    if (!answer.refusal) {
      open_stream(pattern);
    } else if (answer.refusal->code == ErrorCode::kGap && start.after) {
      replay_what_remains(pattern, *start.after);
    } else if (answer.refusal->code == ErrorCode::kNotKept && is_reconnection) {
      follow_live(pattern);
      on_gap({session::GapCause::kTrimmed, pattern});
    } else {
      respond(refusal(*answer.refusal));
    }
  });
}

void Session::replay_what_remains(const std::string& pattern, std::uint64_t after) {
  subscribe_from({.after = 0}, pattern, [=, this](const Answer& answer) {
    if (answer.refusal) {
      respond(refusal(*answer.refusal));
      return;
    }
    // A seq beyond the newest is from another store, and says nothing of this one.
    if (after <= answer.count) seen_until_ = after;
    open_stream(pattern);
    on_gap({session::GapCause::kTrimmed, pattern});
  });
}

// An id alone fires no event, but moves Last-Event-ID past any gap that has been told.
void Session::subscribe_from(engine::ReplayStart start, const std::string& pattern,
                             session::AnswerCallback on_start) {
  context_.storage().subscribe_from(start, pattern, core::kUntagged, std::move(on_start),
                                    [this](std::uint64_t seq) {
                                      if (phase_ == Phase::kStreaming)
                                        context_.transport().send(encode_id(seq));
                                    });
}

void Session::open_stream(std::string_view pattern) {
  context_.transport().send(encode_stream_head(exchange_.cors_fields));
  if (!exchange_.wants_body) {
    context_.transport().close();
    return;
  }
  phase_ = Phase::kStreaming;
  context_.topics().make_lossy();
  context_.transport().set_name("events of " + std::string(pattern));
  context_.transport().send(kHeartbeat);  // Some clients show nothing until the body has begun.
  restart_clock();
}

std::size_t Session::on_messages(core::Delivery& delivery, core::Tag /*tag*/) {
  const std::uint64_t seq = delivery.batch().messages.back().seq;
  if (seq != 0 && seq <= seen_until_) return 0;
  const core::Block& events = delivery.encoded(encode_events);
  context_.transport().output().send({}, events);
  return events.size();
}

void Session::on_gap(const session::Gap& gap) {
  if (phase_ != Phase::kStreaming) return;
  const char* text = "some messages that belong here are no longer kept";
  if (gap.cause == session::GapCause::kFellBehind) {
    text = "messages came faster than you read them, and some were left out here";
  } else if (gap.cause == session::GapCause::kOtherBroker) {
    text = "messages from other brokers may be missing here";
  }
  context_.transport().send(encode_notice("gap", {ErrorCode::kGap, text}));
}

void Session::on_revoked(std::string_view pattern, core::Tag /*tag*/) {
  context_.transport().close(
      {ErrorCode::kDenied, "you may no longer subscribe to " + std::string(pattern)});
}

}  // namespace holler::http
