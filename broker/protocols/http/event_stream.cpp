#include "broker/protocols/http/event_stream.h"

#include <utility>

#include "broker/protocols/http/codec/server_sent_events.h"

namespace holler::http {

using core::ErrorCode;
using engine::Answer;
using session::GapCause;

void EventStream::start(const Call& call, const Request& request) {
  // A browser repeats its URL when it reconnects, so Last-Event-ID overrides the parameters.
  const std::string_view last_id = request.field("last-event-id").value_or("");
  const auto after = last_id.empty() ? value_of(call.parameters, "after") : last_id;
  const auto last = last_id.empty() ? value_of(call.parameters, "last") : std::nullopt;
  const auto number = core::parse_number(after.value_or(last.value_or("")));
  if (!after && !last) {
    subscribe_live(call.argument);
  } else if (after && last) {
    responder_.refuse({ErrorCode::kSyntax, "choose last or after"});
  } else if (!number) {
    responder_.refuse({ErrorCode::kSyntax, "after, last and Last-Event-ID are whole numbers"});
  } else {
    replay(call.argument,
           after ? engine::ReplayStart{number} : engine::ReplayStart{.last = *number},
           /*is_reconnection=*/!last_id.empty());
  }
}

void EventStream::subscribe_live(const std::string& pattern) {
  const core::Refusal error = context_.topics().subscribe(pattern);
  error ? responder_.refuse(*error) : open(pattern);
}

// A browser that is refused never tries again, so lost history is reported within the stream.
void EventStream::replay(const std::string& pattern, engine::ReplayStart start,
                         bool is_reconnection) {
  subscribe_from(start, pattern, [=, this](const Answer& answer) {
    if (!answer.refusal) {
      open(pattern);
    } else if (answer.refusal->code == ErrorCode::kGap && start.after) {
      replay_after_gap(pattern, *start.after);
    } else if (answer.refusal->code == ErrorCode::kNotKept && is_reconnection) {
      subscribe_live(pattern);
      on_gap({GapCause::kTrimmed});
    } else {
      responder_.refuse(*answer.refusal);
    }
  });
}

void EventStream::replay_after_gap(const std::string& pattern, std::uint64_t after) {
  subscribe_from({.after = 0}, pattern, [=, this](const Answer& answer) {
    if (answer.refusal) {
      responder_.refuse(*answer.refusal);
      return;
    }
    // A seq beyond the newest comes from another store, and says nothing about this one.
    if (after <= answer.count) last_seen_ = after;
    open(pattern);
    on_gap({GapCause::kTrimmed});
  });
}

// An id without data fires no event, but moves Last-Event-ID past a gap that has been reported.
void EventStream::subscribe_from(engine::ReplayStart start, const std::string& pattern,
                                 session::AnswerCallback on_start) {
  context_.storage().subscribe_from(start, pattern, core::kUntagged, std::move(on_start),
                                    [this](std::uint64_t seq) {
                                      if (is_open_) context_.transport().send(encode_id(seq));
                                    });
}

void EventStream::open(std::string_view pattern) {
  is_open_ = responder_.begin_stream();
  if (!is_open_) return;
  context_.topics().make_lossy();
  context_.transport().set_name("events of " + std::string(pattern));
  context_.transport().send(kHeartbeat);  // Some clients show nothing until the body has begun.
  warn_if_draining();
}

void EventStream::warn_if_draining() {
  const auto left = context_.drain_time_left();
  if (!is_open_ || !left) return;
  context_.transport().send(encode_notice(
      "draining", {ErrorCode::kShuttingDown,
                   "this broker stops within " + std::to_string(left->count()) + "ms"}));
}

std::size_t EventStream::on_messages(core::Delivery& delivery, core::Tag /*tag*/) {
  const std::uint64_t seq = delivery.batch().messages.back().seq;
  if (seq != 0 && seq <= last_seen_) return 0;
  const core::Block& events = delivery.encoded(encode_events);
  context_.transport().output().send({}, events);
  return events.size();
}

void EventStream::on_gap(const session::Gap& gap) {
  const char* text = "some messages that belong here are no longer kept";
  if (gap.cause == GapCause::kFellBehind) {
    text = "messages came faster than you read them, and some were left out here";
  } else if (gap.cause == GapCause::kOtherBroker) {
    text = "messages from other brokers may be missing here";
  }
  if (is_open_) context_.transport().send(encode_notice("gap", {ErrorCode::kGap, text}));
}

void EventStream::on_revoked(std::string_view pattern, core::Tag /*tag*/) {
  context_.transport().close(
      {ErrorCode::kDenied, "you may no longer subscribe to " + std::string(pattern)});
}

}  // namespace holler::http
