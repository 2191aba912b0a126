#include <fmt/core.h>

#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

// What a held message costs beyond its bytes.
constexpr std::size_t kHeldOverhead = 512;

Fault not_transactional() { return {Code::kPreconditionFailed, "channel is not transactional"}; }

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
Failure Session::hold_publish(Channel& channel, std::shared_ptr<const Label> label,
                              std::string_view body) {
  Transaction& transaction = *channel.transaction;
  const std::size_t bytes =
      body.size() + (2 * label->sent_properties.size()) + label->headers.size() + kHeldOverhead;
  const std::size_t most = settings().limits.max_payload;
  if (transaction.bytes > 0 && transaction.bytes + bytes > most) {
    return Fault{Code::kPreconditionFailed,
                 fmt::format("a transaction may hold {} bytes; commit more often, or raise "
                             "--max-payload",
                             most)};
  }
  transaction.bytes += bytes;
  incoming_bytes_ += bytes;
  transaction.publishes.push_back(
      {std::move(label), std::string(body), channel.incoming.mandatory});
  return std::nullopt;
}

Transaction Session::take_transaction(Channel& channel) {
  if (!channel.transaction) return {};
  incoming_bytes_ -= channel.transaction->bytes;
  return std::exchange(*channel.transaction, {});
}

// The jobs are settled only once the messages are stored. A refused one closes the channel, which
// puts the jobs back.
Failure Session::run(Channel& channel, const TxCommit& /*method*/) {
  if (!channel.transaction) return not_transactional();
  Transaction transaction = take_transaction(channel);
  for (const auto& [label, body, mandatory] : transaction.publishes) {
    if (!is_open()) return std::nullopt;
    spend(body.size() + kHeldOverhead);
    if (auto failure = send_publish(channel, *label, body, mandatory)) return failure;
  }
  flush();
  await(channel, queue::Barrier(),
        [this, &channel, settled = std::move(transaction.settled)](const queue::Answer&) {
          if (channel.state != Channel::State::kOpen) return;
          for (const auto& [entry, verdict] : settled) {
            settlements_of(verdict).push_back(entry.delivery);
          }
          send_settlements();
          write(channel.number, TxCommitOk());
        });
  return std::nullopt;
}

Failure Session::run(Channel& channel, const TxRollback& /*method*/) {
  if (!channel.transaction) return not_transactional();
  std::vector<Unsettled::Entry> entries;
  for (const auto& each : take_transaction(channel).settled) entries.push_back(each.entry);
  channel.unsettled.put_back(entries);
  write(channel.number, TxRollbackOk());
  return std::nullopt;
}

}  // namespace holler::amqp
