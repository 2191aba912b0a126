#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "broker/engine/api/commands.h"
#include "broker/engine/api/consumers.h"
#include "broker/engine/api/jobs.h"
#include "broker/engine/api/traffic.h"

// What the engine tells the shards. An event is released only when all that it rests on is
// committed.
namespace holler::engine {

struct QueueSummary {
  std::string name;
  std::shared_ptr<const QueueSpec> spec;
  std::vector<std::string> patterns;
  std::size_t consumers = 0;
  Counts counts;
  Duration oldest_age{0};  // Since its oldest job joined it.
  bool has_counts = true;  // False if its store cannot be read, and no earlier counts are known.
  bool is_paused = false;
  NamespaceIndex ns = kRootNamespace;
  // These two are set only for ListQueues::in_detail.
  std::string declared_name;
  Traffic traffic;
};

struct ExchangeSummary {
  std::string name;
  ExchangeSpec spec;
  std::size_t binding_count = 0;
  std::vector<Bind> bindings;  // Only if it was asked for by name. There may be more.
};

// Where a message was stored whose options ask for that.
struct PublishOutcome {
  std::size_t index = 0;  // In its Publish.
  std::uint64_t queues = 0;
  std::uint64_t seq = 0;      // 0 if history does not keep it.
  bool is_duplicate = false;  // It repeats an id, and was stored nowhere.
};

// An entry of a Publish or a Settle that failed on its own.
struct EntryFailure {
  std::size_t index = 0;
  Refusal error;                         // Empty if it is returned.
  std::optional<OwnedMessage> returned;  // It was mandatory, and no queue took it.
  bool was_published = false;            // It is returned, but has also gone to a topic.
};

struct Results {
  std::vector<QueueSummary> queues;
  std::vector<KeepRule> rules;
  std::vector<Job> jobs;
  std::string backup;                  // The next bytes of one. Empty at its end.
  std::vector<EntryFailure> failures;  // In order.
  JobPage page;
  std::vector<PublishOutcome> outcomes;  // In order.
  ConsumerListing consumers;
  std::vector<ExchangeSummary> exchanges;
};

// For a batch, `count` is how many entries were handled. Those succeeded, but for the failures in
// `results`. The rest were not handled, because of `refusal`: they are stored nowhere, unless it
// says that the outcome is unknown.
struct Answer {
  std::uint64_t command_id = 0;
  Refusal refusal;
  std::uint64_t count = 0;  // For a replay, the newest seq.
  std::shared_ptr<const Results> results;
  std::uint64_t first_seq = 0;  // Of a replay, once its first chunk has come.
  std::size_t consumers = 0;    // Of a declared queue.

  // If not 0, this is a partial answer for so many first entries. The full answer follows.
  std::uint64_t partial_entries = 0;

  // The engine uses these three if the commit fails.
  bool survives_rollback = false;  // It is sent as it is, and does not become a refusal.

  // The client gets a result for each entry, so a refusal need not say how many were done.
  bool has_independent_entries = false;
  std::uint64_t committed = 0;  // The part of `count` that earlier commits have done.

  // What became of one entry of a batch.
  const Refusal& refusal_of(std::size_t index) const {
    static const Refusal kNone;
    if (index >= count) return refusal;
    if (!results) return kNone;
    const auto found = std::ranges::lower_bound(results->failures, index, {}, &EntryFailure::index);
    return found != results->failures.end() && found->index == index ? found->error : kNone;
  }
  // For an entry that has succeeded.
  PublishOutcome outcome_of(std::size_t index) const {
    if (!results) return {};
    const auto found =
        std::ranges::lower_bound(results->outcomes, index, {}, &PublishOutcome::index);
    return found != results->outcomes.end() && found->index == index ? *found : PublishOutcome();
  }
};

struct JobDelivery {
  DeliveryId delivery = 0;
  core::Tag tag = core::kUntagged;
  std::string queue;
  std::uint32_t attempt = 0;  // Above 1, it has been delivered before.
  OwnedMessage message;
  bool finished = false;  // It is not held, and needs no settling.
  bool durable = false;
  bool reports_attempts = false;
  std::uint64_t remaining = 0;         // For a Get: the jobs that still wait.
  LastingId lasting_id = 0;            // 0 if it was never stored.
  Duration deadline{0};                // For settling or touching it. 0 is none.
  NamespaceIndex ns = kRootNamespace;  // Of its queue.

  // What it takes of the consumer's window. The client reports that back in JobsWritten.
  std::size_t memory_bytes() const { return message.size() + 64; }
  void mark_sent(LastSent& last) const { (durable ? last.durable : last.in_memory) = delivery; }
};

// With neither flag, its queue was deleted.
struct ConsumerEnded {
  core::Tag tag = core::kUntagged;
  std::string queue;
  bool denied = false;  // The client may no longer use the queue.
  bool lost = false;    // The queue was evicted, or its store or its broker has failed.
  NamespaceIndex ns = kRootNamespace;  // Of its queue.
};

// One of the scope's jobs has passed a deadline that its protocol has set. The scope gets no more
// jobs, and is to be closed.
struct ScopeTimedOut {
  ScopeId scope = 0;
  std::string queue;
  Duration deadline{0};
};

// Once a replay has caught up, every later LiveMessage is new to its client, and no earlier one is.
struct ReplayChunk {
  std::uint64_t replay = 0;
  store::HistoryReader::Chunk chunk;
};

// The client's publishes wait for room in a store, or no longer do.
struct Blocked {
  std::string reason;  // Empty once it may go on.
  // False if it is this broker's store that is full, and not a namespace or another broker.
  bool may_be_at_cap = false;
};

// The next four, and MarkCut, are for every shard.

// A message for the current subscribers of its topic. The event's client is the publisher.
struct LiveMessage {
  KeptMessage message;  // Its seq is 0 if history does not keep it.
  NamespaceIndex ns = kRootNamespace;
};

// Kept messages for subscribers, from a store that brokers share, in the order of seq.
struct FeedMessages {
  struct Entry {
    KeptMessage message;
    std::optional<ClientId> publisher;  // Empty if that is a client of another broker.
    NamespaceIndex ns = kRootNamespace;
  };

  std::shared_ptr<const std::vector<Entry>> entries;
  bool gap = false;  // Some before or among these are lost.
};

// Tells the shards which topics the engine wants.
struct PatternChanged {
  std::string pattern;
  bool kept = false;  // History wants it, and not a queue.
  bool added = false;
  std::optional<NamespaceIndex> ns = kRootNamespace;  // Empty for all, also those yet to come.
};

// Another broker asks which of these topics have subscribers here. The first shard replies.
struct FindSubscribers {
  BrokerId peer = 0;
  std::uint64_t call = 0;
  std::vector<std::string> topics;
  NamespaceIndex ns = kRootNamespace;
};

struct Event {
  ClientId client = 0;
  std::variant<Answer, JobDelivery, ConsumerEnded, ScopeTimedOut, ReplayChunk, Blocked, LiveMessage,
               FeedMessages, PatternChanged, FindSubscribers, MarkCut>
      body;
};

using Events = std::vector<Event>;

}  // namespace holler::engine
