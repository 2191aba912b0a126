#include "broker/protocols/amqp/session.h"

namespace holler::amqp {

Failure Session::run(Channel& channel, const ConfirmSelect& method) {
  if (channel.transaction) {
    return Fault{Code::kPreconditionFailed, "cannot switch from tx to confirm mode"};
  }
  if (!channel.confirms.are_on) channel.confirms = {.are_on = true};
  if (!method.nowait) write(channel.number, ConfirmSelectOk());
  return std::nullopt;
}

// What `done` does not refuse is accepted.
void Session::expect_answer(Channel& channel, session::CommandId ticket, Done done) {
  channel.confirms.unanswered.push_back(channel.confirms.published);
  context_.storage().when_answered(
      ticket, [this, &channel, done = std::move(done)](const engine::Answer& answer) {
        Confirms& confirms = channel.confirms;
        done(answer);
        accept(channel, confirms.unanswered.front());
        release_settlements(channel, confirms.unanswered.front());
        confirms.unanswered.pop_front();
        if (confirms.unanswered.empty()) {
          confirms.has_topic_letters = false;
          write_confirms(channel);
          continue_ending(channel);
        } else if (confirms.are_due && !confirm_timer_.running()) {
          confirm_timer_.start(core::Duration(0));  // One ack for all the answers of this turn.
        }
      });
}

void Session::conclude(Channel& channel, std::uint64_t first, std::uint64_t last,
                       const engine::Answer& answer) {
  if (answer.results) {
    for (const engine::PublishFailure& failure : answer.results->failures) {
      if (failure.returned) {
        return_if_unheard(channel, failure);
      } else {
        refuse(channel, first + failure.letter, first + failure.letter,
               {core::ErrorCode::kQueueFull, "a queue at its limit has rejected a message"});
      }
    }
  }
  if (answer.refusal) refuse(channel, first + answer.count, last, *answer.refusal);
}

void Session::accept(Channel& channel, std::uint64_t last) {
  Confirms& confirms = channel.confirms;
  if (!confirms.are_on || last <= confirms.accepted) return;
  confirms.accepted = last;
  if (!std::exchange(confirms.are_due, true)) confirms_due_.push_back(channel.number);
}

// A nack says that a message is stored nowhere. The client's own mistakes close its channel, as do
// an outcome that is unknown, and any loss that a nack cannot tell of.
void Session::refuse(Channel& channel, std::uint64_t first, std::uint64_t last,
                     const core::Error& error) {
  accept(channel, first - 1);
  write_confirms(channel);
  Confirms& confirms = channel.confirms;
  const bool may_pass = error.code == core::ErrorCode::kQueueFull ||
                        (error.code == core::ErrorCode::kStorage && !is_outcome_unknown(error)) ||
                        error.code == core::ErrorCode::kLimit;
  // While the connection closes, a client may listen for nothing but its end.
  const bool is_ending = stage_ == Stage::kLeaving || context_.transport().is_closing();
  if (may_pass && (channel.has_given_up || (is_ending && !confirms.are_on))) {
    if (!channel.has_given_up) unstored_reason_ = is_blocked() ? storage_block_ : error.text;
    count_unstored(channel, last - first + 1);
    if (!confirms.are_on) return;
  }
  if (confirms.are_on && may_pass) {
    write(channel.number, BasicNack{last, last > first, false});
    confirms.accepted = confirms.written = last;
    return;
  }
  confirms.are_on = false;  // A later ack would cover this message too.
  fail_in_storage(channel, fault_for(error, BasicPublish::kId));
}

// Storage knows of queues and history, but not of subscribers.
void Session::return_if_unheard(Channel& channel, const engine::PublishFailure& failure) {
  const core::OwnedMessage& content = *failure.returned;
  const core::Envelope& envelope = *content.envelope;
  if (failure.was_published && context_.topics().has_subscribers(envelope.key)) return;
  write(channel.number,
        BasicReturn{static_cast<std::uint16_t>(Code::kNoRoute), "NO_ROUTE", envelope.exchange,
                    envelope.key},
        envelope.properties, content.payload);
}

void Session::write_confirms(Channel& channel) {
  Confirms& confirms = channel.confirms;
  const std::uint64_t count =
      confirms.accepted - std::exchange(confirms.written, confirms.accepted);
  if (count > 0) write(channel.number, BasicAck{confirms.accepted, count > 1});
}

void Session::write_due_confirms() {
  for (const ChannelId number : confirms_due_) {
    const auto found = channels_.find(number);
    if (found == channels_.end()) continue;
    found->second.confirms.are_due = false;
    write_confirms(found->second);
  }
  confirms_due_.clear();
}

}  // namespace holler::amqp
