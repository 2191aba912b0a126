#include "broker/engine/cluster/consumer_directory.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "broker/core/text/text.h"
#include "broker/engine/catalog/access.h"
#include "broker/engine/cluster/wire.h"

namespace holler::engine {
namespace {

constexpr std::size_t kListedConsumerBytes = 512;

void write_activity(const Activity& activity, peer::ConsumerListing::Activity& out) {
  out.set_delivered(activity.delivered);
  out.set_acknowledged(activity.acknowledged);
  out.set_failed(activity.failed);
}

void add_activity(const peer::ConsumerListing::Activity& in, Activity& total) {
  total.delivered += in.delivered();
  total.acknowledged += in.acknowledged();
  total.failed += in.failed();
}

void add_rows(const Call& call, ConsumerListing& listing) {
  const peer::ConsumerListing& in = call.reply.listed_consumers();
  listing.omitted += in.omitted();
  add_activity(in.activity(), listing.activity);
  if (in.has_since_poll_ms()) {
    listing.since_poll =
        std::min(Duration(in.since_poll_ms()), listing.since_poll.value_or(Duration::max()));
  }
  for (const peer::ConsumerListing::Row& row : in.rows()) {
    listing.rows.push_back({.broker = call.peer,
                            .client = row.client(),
                            .tag = static_cast<core::Tag>(row.tag()),
                            .holder = core::is_printable(row.holder()) ? row.holder() : "",
                            .prefetch = row.prefetch(),
                            .held = row.held(),
                            .priority = row.priority(),
                            .age = Duration(row.age_ms())});
    add_activity(row.activity(), listing.rows.back().activity);
  }
}

}  // namespace

Obstacle ConsumerDirectory::list(const ListConsumers& command, Task& task, Lane& lane,
                                 Answer& answer) {
  const Queue* queue = catalog_.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kList, task.submission)) {
    return {std::move(refusal)};
  }
  const std::vector<CallPtr>& calls = work_of(task).calls;
  if (calls.empty()) {
    peer::Item question;
    write_namespace(*queue->parent, question);
    question.set_queue(queue->name);
    question.set_list_consumers(true);
    if (Obstacle waiting = ask_all_peers(task, links_, question)) return waiting;
  }
  if (!lane.may_send_listing()) return {.retry = Obstacle::Retry::kWithOutputBudget};
  ConsumerListing listing = Workers::list_consumers(*queue);
  for (ConsumerInfo& row : listing.rows) row.broker = links_.settings().own_id;
  for (const CallPtr& call : calls) add_rows(*call, listing);
  lane.count_listing(listing.rows.size() * kListedConsumerBytes);
  answer.results = std::make_shared<Results>(Results{.consumers = std::move(listing)});
  return {};
}

void ConsumerDirectory::reply(BrokerId peer, NamespaceIndex ns, const peer::Item& question) {
  peer::ConsumerListing& out = *links_.reply(peer, question.call()).mutable_listed_consumers();
  const Queue* queue = catalog_.find(ns, question.queue());
  if (queue == nullptr) return;
  const ConsumerListing listing = Workers::list_consumers(*queue);
  out.set_omitted(listing.omitted);
  if (listing.since_poll) out.set_since_poll_ms(listing.since_poll->count());
  write_activity(listing.activity, *out.mutable_activity());
  for (const ConsumerInfo& consumer : listing.rows) {
    peer::ConsumerListing::Row& row = *out.add_rows();
    row.set_client(consumer.client);
    row.set_tag(consumer.tag);
    row.set_holder(consumer.holder);
    row.set_prefetch(consumer.prefetch);
    row.set_held(consumer.held);
    row.set_priority(consumer.priority);
    row.set_age_ms(consumer.age.count());
    write_activity(consumer.activity, *row.mutable_activity());
  }
}

void ConsumerDirectory::announce_changed_priorities() {
  for (const NameInNamespace& queue : workers_.priorities().take_changes()) {
    for (const BrokerId peer : links_.peers()) announce(peer, queue);
  }
}

void ConsumerDirectory::announce_priorities(BrokerId peer) {
  for (const Queue* queue : catalog_.all()) {
    if (queue->is_durable() && !queue->consumers.empty() &&
        queue->consumers.front()->priority != 0) {
      announce(peer, {queue->ns(), queue->name});
    }
  }
}

void ConsumerDirectory::announce(BrokerId peer, const NameInNamespace& queue) {
  const auto& [ns, name] = queue;
  const Queue* found = catalog_.find(ns, name);
  const bool has_consumers = found != nullptr && found->is_durable() && !found->consumers.empty();
  peer::Item& item = links_.send(peer);
  write_namespace(catalog_.in(ns).ns, item);
  item.set_queue(name);
  peer::Priority& out = *item.mutable_priority();
  if (!has_consumers) return;
  out.set_highest(found->consumers.front()->priority);
  out.set_consumers(found->consumers.size());
}

}  // namespace holler::engine
