#include "broker/protocols/amqp/channel/transaction.h"

#include <fmt/format.h>

namespace holler::amqp {

// A commit cannot pause for slow subscribers, so it is limited to the size of one largest message.
Failure Transaction::add(IncomingMessage& message) {
  constexpr std::size_t kOverhead = 512;
  const std::size_t bytes = message.body_size() + message.metadata->bytes + kOverhead;
  const std::size_t max = channel_.connection.session.broker().limits.max_payload;
  if (bytes_ > 0 && bytes_ + bytes > max) {
    message.earlier_parts = {};
    return Error{kPreconditionFailed,
                 fmt::format("a transaction may hold {} bytes; commit more often, or raise "
                             "--max-payload",
                             max)};
  }
  if (!message.metadata->options->id.empty()) {
    message.earlier_parts = {};
    return Error{kPreconditionFailed,
                 "a message in a transaction cannot have a holler-id; use confirms instead"};
  }
  bytes_ += bytes;
  if (message.metadata->is_direct_reply()) {
    replies_.push_back({message.metadata, message.take_body()});
  } else {
    fill_engine_message(messages_.emplace_back(), message);
  }
  return std::nullopt;
}

// The messages are stored and the jobs settled in one step. A refusal closes the channel, which
// requeues the jobs.
Failure Transaction::commit() {
  const std::size_t count = messages_.size() + replies_.size();
  if (publisher_.is_dropping()) return drop(count);
  channel_.connection.session.flow().spend(bytes_);
  engine::Publish command{.entries = std::exchange(messages_, {}),
                          .scope = channel_.scope,
                          .waits_for_room = true,
                          .stops_at_error = true,
                          .is_transaction = true,
                          .settlements = settlements_.commit()};
  if (replies_.empty()) bytes_ = 0;
  channel_.call_unchecked(std::move(command), [this, count](const engine::Answer& answer) {
    if (Failure failure = finish_commit(count, answer)) {
      failure->method = TxCommit::kId;
      channel_.fail_in_storage(std::move(*failure));
    }
  });
  return std::nullopt;
}

Failure Transaction::finish_commit(std::size_t count, const engine::Answer& answer) {
  const std::vector<DirectReply> replies = std::exchange(replies_, {});
  bytes_ = 0;
  if (answer.refusal) {
    const bool is_dropped =
        publisher_.is_dropping() && answer.refusal->code == core::ErrorCode::kLimit;
    return is_dropped ? drop(count) : to_amqp_error(*answer.refusal);
  }
  if (answer.results) {
    for (const engine::EntryFailure& failure : answer.results->failures) {
      if (failure.returned) publisher_.return_if_unrouted(failure);
    }
  }
  // Direct replies are not stored, and their delivery is not guaranteed.
  for (const auto& [metadata, body] : replies) {
    if (channel_.connection.session.transport().is_open()) {
      publisher_.publish_directly(*metadata, body);
    }
  }
  channel_.send(TxCommitOk());
  return std::nullopt;
}

Error Transaction::drop(std::size_t count) {
  publisher_.count_dropped(count);
  return channel_.connection.dropped.error(count);
}

void Transaction::roll_back() {
  std::exchange(messages_, {});  // Unlike an assignment, this frees the capacity.
  std::exchange(replies_, {});
  bytes_ = 0;
  settlements_.roll_back();
  channel_.send(TxRollbackOk());
}

}  // namespace holler::amqp
