#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "broker/core/error.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/types.h"

// What the engine has to say, in order, once all that it rests on is committed.
namespace holler::engine {

enum class Lifetime : std::uint8_t { kDurable, kMemory, kTemporary };

struct QueueSummary {
  std::string name;
  Policy policy;
  Lifetime lifetime = Lifetime::kDurable;
  std::vector<std::string> patterns;
  Counts counts;
  std::size_t consumers = 0;
  Duration oldest_age{0};  // Since its oldest job joined it.
  // While its store cannot be read, those are the last that were known. If false, do not show them.
  bool has_counts = true;
};

// What befell one letter of a Send.
struct PublishFailure {
  std::size_t letter = 0;
  // A mandatory one that no queue took. Without this, a queue at its limit has rejected it.
  std::optional<OwnedMessage> returned;
  bool was_published = false;  // It is returned, but has also gone to a topic's subscribers.
};

struct Results {
  std::vector<QueueSummary> queues;
  std::vector<KeepRule> rules;
  std::vector<Job> jobs;
  std::string backup;                    // Empty at its end.
  std::vector<PublishFailure> failures;  // In order. A Send with none has no findings.
};

struct Answer {
  std::uint64_t ticket = 0;
  core::Refusal refusal;
  std::uint64_t count = 0;  // Jobs purged or redriven; for a replay, the newest seq.
  std::shared_ptr<const Results> results;
  bool survives_rollback = false;
  std::uint64_t first_seq = 0;  // Of a replay, once its first chunk has come.
  std::size_t consumers = 0;    // Of a declared queue.
  std::uint64_t committed = 0;  // The part of the count that earlier groups have done.
};

struct JobDelivery {
  DeliveryId delivery = 0;
  core::Tag tag = core::kUntagged;
  std::string queue;
  std::uint32_t attempt = 0;  // Above 1, it has been handed out before.
  OwnedMessage content;
  bool finished = false;        // It is not held, and needs no settling.
  bool has_limit = false;       // Its queue has a delivery limit.
  std::uint64_t remaining = 0;  // For a Get: the jobs that still wait.
  bool from_quorum = false;

  // What it takes of the consumer's window, and is reported back in Drained.
  std::size_t weight() const { return content.size() + 64; }
};

// Its queue was dropped, or its client may no longer use it.
struct ConsumerEnded {
  core::Tag tag = core::kUntagged;
  std::string queue;
  bool denied = false;
  bool lost = false;  // Its queue was evicted, or its store has failed.
};

// Once it has caught up, every later Live is new to the client, and every earlier one is not.
struct Replayed {
  std::uint64_t replay = 0;
  HistoryReader::Chunk chunk;
};

// The client's messages wait for room, or no longer do.
struct Blocked {
  std::string reason;  // Empty once it may go on.
};

// The next four are for every shard.

// For the subscribers of the moment. The event's client is the publisher.
struct Live {
  KeptMessage message;
  std::string user;  // Whose rights it goes by on other brokers.
};

// Kept messages from a store that brokers share, in the order of seq. Each is as a Live.
struct Followed {
  struct Message {
    KeptMessage kept;
    std::optional<core::ClientId> publisher;  // Empty if that is a client of another broker.
  };

  std::shared_ptr<const std::vector<Message>> messages;
  bool gap = false;               // Some before or among these are lost.
  std::uint64_t lost_copies = 0;  // Queues in memory had no room for them.
};

struct PatternChanged {
  std::string pattern;
  bool kept = false;  // By history, and not by a queue.
  bool added = false;
  bool durable = false;  // It leads to nothing but a durable queue.
};

struct PatternsCleared {};

struct Event {
  core::ClientId client = 0;
  std::variant<Answer, JobDelivery, ConsumerEnded, Replayed, Blocked, Live, Followed,
               PatternChanged, PatternsCleared>
      news;
};

using Events = std::vector<Event>;

}  // namespace holler::engine
