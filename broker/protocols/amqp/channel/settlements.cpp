#include "broker/protocols/amqp/channel/settlements.h"

#include <fmt/format.h>

namespace holler::amqp {

Failure Settlements::run(const BasicAck& method) {
  return settle(method.delivery_tag, method.multiple, SettleAction::kAck, is_transactional_);
}

Failure Settlements::run(const BasicNack& method) {
  const SettleAction action = method.requeue ? SettleAction::kRetry : SettleAction::kDeadLetter;
  return settle(method.delivery_tag, method.multiple, action, is_transactional_);
}

Failure Settlements::run(const BasicReject& method) {
  return run(BasicNack{method.delivery_tag, /*multiple=*/false, method.requeue});
}

Failure Settlements::run(const BasicRecoverAsync& method) {
  if (!method.requeue) return Error{kNotImplemented, "requeue=false"};
  return settle(0, /*multiple=*/true, SettleAction::kRetry, /*at_commit=*/false);
}

Failure Settlements::run(const BasicRecover& method) {
  if (auto failure = run(BasicRecoverAsync{method.requeue})) return failure;
  channel_.send(BasicRecoverOk());
  return std::nullopt;
}

void Settlements::add_delivery(std::uint64_t tag, engine::DeliveryId delivery) {
  unsettled_.add(tag, delivery);
  count_memory();
}

Failure Settlements::settle(std::uint64_t tag, bool multiple, SettleAction action, bool at_commit) {
  const bool is_delayed =
      action != SettleAction::kRetry && waits_for_publishes() && publisher_.has_pending();
  const bool is_known =
      unsettled_.take(tag, multiple, [&](const UnsettledDeliveries::Entry& entry) {
        if (at_commit) {
          uncommitted_.push_back({entry, action});
        } else if (is_delayed) {
          delayed_.push_back({publisher_.confirms().published(), entry.delivery, action});
        } else {
          send(entry.delivery, action);
        }
      });
  count_memory();
  if (is_known) return std::nullopt;
  return Error{kPreconditionFailed, fmt::format("unknown delivery tag {}", tag)};
}

// A dropped message may have been the job's result. Left unsettled, the job is requeued by the
// close.
void Settlements::send(engine::DeliveryId delivery, SettleAction action) {
  if (publisher_.dropped() == 0) channel_.connection.batcher.add_settlement(delivery, action);
}

void Settlements::send_delayed() {
  if (delayed_.empty()) return;
  auto next = delayed_.begin();
  for (; next != delayed_.end() && next->after_publish <= publisher_.confirms().answered();
       ++next) {
    send(next->delivery, next->action);
  }
  delayed_.erase(delayed_.begin(), next);
  if (delayed_.empty()) delayed_.shrink_to_fit();
  count_memory();
  channel_.connection.batcher.send_settlements();
}

std::vector<engine::Settle> Settlements::commit() {
  std::vector<engine::Settle> runs;
  for (const auto& [entry, action] : std::exchange(uncommitted_, {})) {
    if (runs.empty() || runs.back().action != action) runs.push_back({.action = action});
    runs.back().deliveries.push_back(entry.delivery);
  }
  count_memory();
  return runs;
}

void Settlements::roll_back() {
  std::vector<UnsettledDeliveries::Entry> entries;
  entries.reserve(uncommitted_.size());
  for (const UncommittedSettlement& each : std::exchange(uncommitted_, {})) {
    entries.push_back(each.entry);
  }
  unsettled_.put_back(entries);
  count_memory();
}

void Settlements::release_memory() {
  memory_.tag_bytes -= counted_bytes_;
  memory_.report();
}

void Settlements::count_memory() {
  const std::size_t bytes = unsettled_.memory_used() +
                            delayed_.capacity() * sizeof(DelayedSettlement) +
                            uncommitted_.capacity() * sizeof(UncommittedSettlement);
  if (bytes == counted_bytes_) return;
  memory_.tag_bytes += bytes - std::exchange(counted_bytes_, bytes);
  memory_.report();
}

}  // namespace holler::amqp
