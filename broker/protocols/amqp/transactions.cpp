#include <fmt/format.h>

#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

// What a held message costs beyond its bytes.
constexpr std::size_t kHeldOverhead = 512;

Fault not_transactional() { return {Code::kPreconditionFailed, "channel is not transactional"}; }

std::vector<engine::SettleMany> in_runs(const std::vector<Transaction::Settled>& settled) {
  std::vector<engine::SettleMany> runs;
  for (const auto& [entry, verdict] : settled) {
    if (runs.empty() || runs.back().verdict != verdict) runs.push_back({.verdict = verdict});
    runs.back().deliveries.push_back(entry.delivery);
  }
  return runs;
}

}  // namespace

Failure Session::run(Channel& channel, const TxSelect& /*method*/) {
  if (channel.confirms.are_on) {
    return Fault{Code::kPreconditionFailed, "cannot switch from confirm to tx mode"};
  }
  if (!channel.transaction) channel.transaction = std::make_unique<Transaction>();
  write(channel.number, TxSelectOk());
  return std::nullopt;
}

// A commit cannot pause for subscribers, so it may be no greater a burst than one message is.
Failure Session::hold_publish(Channel& channel, const std::shared_ptr<const Label>& label,
                              std::string body) {
  Transaction& transaction = *channel.transaction;
  const std::size_t bytes = body.size() + label->bytes + kHeldOverhead;
  const std::size_t most = context_.broker().limits.max_payload;
  if (transaction.bytes > 0 && transaction.bytes + bytes > most) {
    return Fault{Code::kPreconditionFailed,
                 fmt::format("a transaction may hold {} bytes; commit more often, or raise "
                             "--max-payload",
                             most)};
  }
  transaction.bytes += bytes;
  if (label->is_direct_reply()) {
    transaction.replies.push_back({label, std::move(body)});
  } else {
    fill_letter(transaction.letters.emplace_back(), channel.incoming.mandatory, *label,
                std::move(body));
  }
  return std::nullopt;
}

// The messages are stored and the jobs settled in one step. A refusal closes the channel, which
// puts the jobs back.
Failure Session::run(Channel& channel, const TxCommit& /*method*/) {
  if (!channel.transaction) return not_transactional();
  Transaction& transaction = *channel.transaction;
  const std::size_t count = transaction.letters.size() + transaction.replies.size();
  if (channel.has_given_up) {
    count_unstored(channel, count);
    return unstored_fault(count);
  }
  context_.flow().spend(transaction.bytes);
  has_finished_publish_ = true;
  engine::Send order{.letters = std::exchange(transaction.letters, {}),
                     .channel = channel.serial,
                     .is_transaction = true,
                     .settlements = in_runs(std::exchange(transaction.settled, {}))};
  if (transaction.replies.empty()) transaction.bytes = 0;
  await_any_answer(channel, std::move(order),
                   [this, &channel, count](const engine::Answer& answer) {
                     if (Failure failure = finish_commit(channel, count, answer)) {
                       failure->method = TxCommit::kId;
                       fail_in_storage(channel, std::move(*failure));
                     }
                   });
  return std::nullopt;
}

Failure Session::finish_commit(Channel& channel, std::size_t messages,
                               const engine::Answer& answer) {
  const Transaction transaction = std::exchange(*channel.transaction, {});
  count_memory(channel);
  if (answer.refusal && channel.has_given_up && answer.refusal->code == core::ErrorCode::kLimit) {
    count_unstored(channel, messages);
    return unstored_fault(messages);
  }
  if (answer.refusal) return fault_for(*answer.refusal);
  if (answer.results) {
    for (const engine::PublishFailure& failure : answer.results->failures) {
      if (failure.returned) return_if_unheard(channel, failure);
    }
  }
  // Direct replies are not stored, and are promised no delivery.
  for (const auto& [label, body] : transaction.replies) {
    if (context_.transport().is_open()) publish_live(*label, body);
  }
  write(channel.number, TxCommitOk());
  return std::nullopt;
}

Failure Session::run(Channel& channel, const TxRollback& /*method*/) {
  if (!channel.transaction) return not_transactional();
  const Transaction transaction = std::exchange(*channel.transaction, {});
  std::vector<Unsettled::Entry> entries;
  entries.reserve(transaction.settled.size());
  for (const auto& each : transaction.settled) entries.push_back(each.entry);
  channel.unsettled.put_back(entries);
  write(channel.number, TxRollbackOk());
  return std::nullopt;
}

}  // namespace holler::amqp
