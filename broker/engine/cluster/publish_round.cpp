#include "broker/engine/cluster/publish_round.h"

#include <algorithm>
#include <utility>

#include "broker/engine/cluster/wire.h"
#include "broker/engine/publish/publish_runner.h"

namespace holler::engine {

PublishRound::~PublishRound() {
  for (const auto& [peer, share] : shares_) {
    if (share.offer != 0) links_.send(peer).set_withdraw(share.offer);
  }
}

std::vector<peer::Copies::Copy*> PublishRound::add_copies(std::size_t index, const std::string& id,
                                                          std::span<Queue* const> queues) {
  std::vector<peer::Copies::Copy*> added;
  for (const Queue* queue : queues) {
    Share& share = shares_[queue->home];
    if (share.indexes.empty() || share.indexes.back() != index) {
      share.indexes.push_back(index);
      share.queue_counts.push_back(0);
      added.push_back(share.copies.add_copies());
      if (!id.empty()) added.back()->set_id(id);
    }
    share.copies.mutable_copies()->rbegin()->add_queues(queue->id_at_home);
    ++share.queue_counts.back();
  }
  return added;
}

void PublishRound::include(const OwnedMessage& message, const std::string& id,
                           std::span<Queue* const> queues) {
  for (peer::Copies::Copy* copy : add_copies(end_++, id, queues)) {
    copy->set_size(stored_size(message));
    copy->set_payload_size(message.payload.size());
  }
}

void PublishRound::add(std::size_t index, const OwnedMessage& message, const std::string& id,
                       std::span<Queue* const> queues) {
  for (peer::Copies::Copy* copy : add_copies(index, id, queues)) {
    write_message(message, *copy->mutable_message());
  }
}

void PublishRound::ask_for_subscribers(const std::string& topic) {
  unrouted_[topic].push_back(end_ - 1);
}

bool PublishRound::has_one_peer() const {
  return shares_.size() == 1 && links_.is_open(shares_.begin()->first);
}

peer::Item& PublishRound::make_item(const CallPtr& call) {
  peer::Item& item = links_.send(call);
  write_namespace(ns_, item);
  return item;
}

std::vector<CallPtr> PublishRound::send(peer::Copies::Step step, const Publish& rules) {
  std::vector<CallPtr> calls;
  for (auto& [peer, share] : shares_) {
    share.call = nullptr;
    if (share.copies.copies().empty()) continue;
    share.copies.set_step(step);
    share.copies.set_waits_for_room(rules.waits_for_room);
    share.copies.set_stops_at_error(rules.stops_at_error);
    share.copies.set_is_transaction(rules.is_transaction);
    share.call = calls.emplace_back(links_.make_call(peer));
    share.copies.set_offer(
        std::exchange(share.offer, step == peer::Copies::OFFER ? share.call->number : 0));
    make_item(share.call).mutable_copies()->Swap(&share.copies);
  }
  return calls;
}

std::vector<CallPtr> PublishRound::put(const Publish& batch) {
  stage_ = Stage::kPut;
  std::size_t index = begin_;
  for (peer::Copies::Copy& copy : *shares_.begin()->second.copies.mutable_copies()) {
    write_message(batch.entries[index++].message, *copy.mutable_message());
  }
  return send(peer::Copies::PUT, batch);
}

std::vector<CallPtr> PublishRound::offer(const Publish& batch) {
  std::vector<CallPtr> calls = send(peer::Copies::OFFER, batch);
  if (unrouted_.empty()) return calls;
  for (const BrokerId peer : links_.peers()) {
    subscriber_calls_.push_back(calls.emplace_back(links_.make_call(peer)));
    peer::Topics& topics = *make_item(calls.back()).mutable_find_subscribers();
    for (const auto& [topic, indexes] : unrouted_) topics.add_topics(topic);
  }
  return calls;
}

std::vector<CallPtr> PublishRound::commit() {
  stage_ = Stage::kCommitted;
  return send(peer::Copies::COMMIT, {});
}

bool PublishRound::has_failed_call() const {
  return std::ranges::any_of(subscriber_calls_, &Call::has_failed) ||
         std::ranges::any_of(shares_, [](const auto& each) {
           return each.second.call && each.second.call->has_failed();
         });
}

bool PublishRound::has_offer_to_silent_peer() const {
  return std::ranges::any_of(shares_, [this](const auto& each) {
    return each.second.call->has_failed() && links_.has_given_up(each.first);
  });
}

std::optional<PublishRound::Stop> PublishRound::admit(Publish& batch) {
  stage_ = Stage::kAdmitted;
  std::optional<Stop> stop;
  for (auto& [peer, share] : shares_) {
    read_failures(peer, share);
    const std::size_t count = share.call->reply.count();
    if (!share.call->has_failed() && count < share.indexes.size() && share.indexes[count] < end_) {
      end_ = share.indexes[count];
      stop = {end_, share.call};
    }
    share.indexes.clear();
    share.queue_counts.clear();
  }
  keep_subscribed_entries(batch);
  return stop;
}

void PublishRound::read_failures(BrokerId peer, const Share& share) {
  if (share.call->has_failed()) {
    for (const std::size_t index : share.indexes) rejections_[index].error = peers_unreachable();
  }
  for (const peer::Reply::Failure& failure : share.call->reply.failures()) {
    if (failure.index() >= share.indexes.size()) continue;
    Rejection& rejection = rejections_[share.indexes[failure.index()]];
    rejection.error = read_error(failure.error());
    if (failure.rejecting().empty()) continue;
    rejection.dead_lettering_queues[peer].assign(failure.rejecting().begin(),
                                                 failure.rejecting().end());
  }
}

// A peer that cannot be asked gets the message later, and may have subscribers.
void PublishRound::keep_subscribed_entries(Publish& batch) const {
  for (const auto& [topic, indexes] : unrouted_) {
    const bool may_be_heard =
        std::ranges::any_of(subscriber_calls_, [&topic = topic](const auto& call) {
          const auto& subscribed = call->reply.subscribed().topics();
          return call->has_failed() ||
                 std::binary_search(subscribed.begin(), subscribed.end(), topic);
        });
    for (const std::size_t index : indexes) batch.entries[index].mandatory &= !may_be_heard;
  }
}

Refusal PublishRound::reject(std::size_t index, const OwnedMessage& message) {
  const auto found = rejections_.find(index);
  if (found == rejections_.end()) return std::nullopt;
  for (const auto& [peer, queues] : found->second.dead_lettering_queues) {
    peer::Copies::Copy& copy = *shares_[peer].copies.add_copies();
    copy.set_is_rejected(true);
    copy.mutable_queues()->Add(queues.begin(), queues.end());
    write_message(message, *copy.mutable_message());
  }
  return found->second.error;
}

bool PublishRound::has_copies() const {
  return std::ranges::any_of(shares_,
                             [](const auto& each) { return !each.second.copies.copies().empty(); });
}

void PublishRound::add_stored_copies(std::vector<PublishOutcome>& outcomes) const {
  if (outcomes.empty()) return;
  for (const auto& [peer, share] : shares_) {
    for (std::size_t copy = 0; copy < share.indexes.size(); ++copy) {
      const auto outcome =
          std::ranges::lower_bound(outcomes, share.indexes[copy], {}, &PublishOutcome::index);
      if (outcome == outcomes.end() || outcome->index != share.indexes[copy]) continue;
      const auto& repeats = share.call->reply.repeats();
      if (!std::ranges::binary_search(repeats, copy)) outcome->queues += share.queue_counts[copy];
      outcome->is_duplicate = outcome->queues == 0 && outcome->seq == 0;
    }
  }
}

std::optional<std::size_t> PublishRound::first_in_doubt() const {
  std::optional<std::size_t> first;
  for (const auto& [peer, share] : shares_) {
    if (!share.indexes.empty() && share.call->has_failed()) {
      first = std::min(first.value_or(SIZE_MAX), share.indexes.front());
    }
  }
  return first;
}

}  // namespace holler::engine
