#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "broker/core/delivery.h"
#include "broker/core/topic_map.h"
#include "broker/queue/content.h"

// What clients ask of the engine. What is optional was not stated.
namespace holler::queue {

using DeliveryId = std::uint64_t;  // Names one handing out of a job. They rise.

struct PublishOptions {
  Duration delay{0};
  std::string id;
  std::string key;
  std::uint64_t priority = 0;
};

struct Publish {
  Content content;
  PublishOptions options;
  bool kept = false;  // Subscribers have not had it, because it may need a seq.
  std::string user;   // Whose id it is, if it has one.
};

struct Declare {
  std::string name;
  std::string pattern;
  std::optional<std::uint64_t> attempts;
  std::optional<std::uint64_t> max;
  std::optional<Duration> backoff;
  std::optional<Duration> deadline;
  std::optional<Duration> ttl;
  bool memory = false;
  bool temporary = false;
};

struct Unbind {
  std::string name;
  std::string pattern;
};

struct Drop {
  std::string name;
};

struct Purge {
  std::string name;
};

struct Redrive {
  std::string name;
};

struct Peek {
  std::string name;
  std::optional<std::uint64_t> count;
};

struct ListQueues {};

// Repeating it changes the prefetch.
struct Consume {
  std::string name;
  core::Tag tag = core::kUntagged;
  std::optional<std::uint64_t> prefetch;
};

struct Cancel {
  std::string name;
  core::Tag tag = core::kUntagged;
};

struct Settle {
  enum class Verdict : std::uint8_t {
    kAck,
    kNack,
    kDead,
    kTouch,
    kReturn,  // Untried, so it costs no attempt.
  };

  DeliveryId delivery = 0;
  Verdict verdict = Verdict::kAck;
  std::optional<Duration> delay;
};

struct Keep {
  std::string pattern;
  std::optional<std::uint64_t> count;
  std::optional<Duration> age;
};

struct Forget {
  std::string pattern;
};

// Where a replay begins: after a seq, or else with the last few of each topic.
struct ReplayStart {
  std::optional<std::uint64_t> after;
  std::uint64_t last = 0;
};

// After its answer comes one Replayed, and one more for each ContinueReplay.
struct StartReplay {
  std::uint64_t replay = 0;  // The client's own number for it.
  std::string pattern;
  ReplayStart start;
  std::size_t first_chunk = SIZE_MAX;  // In bytes, if it is to be smaller than usual.
};

struct ReadBackup {
  bool from_start = false;
};

// Answered when all commands before it have been, from any client.
struct Barrier {};

// Stands in for a command that was refused on its way, so that the answer comes in its turn.
struct Refused {
  core::Error error;
};

// Those below get no answer.

// The client's rights have changed. Its consumers of other queues end.
struct Restrict {
  std::function<bool(std::string_view)> may_use_queue;
};

struct ContinueReplay {
  std::uint64_t replay = 0;
};

struct StopReplay {
  std::uint64_t replay = 0;
};

// This much of the jobs that were handed out has left the broker.
struct Drained {
  std::size_t bytes = 0;
};

// The client is not being read, so it cannot settle, and its deadlines stand still.
struct Paused {
  bool paused = false;
};

struct Leave {
  bool orderly = false;
  DeliveryId last_sent = 0;  // Later jobs never reached it.
};

using Order = std::variant<Publish, Declare, Unbind, Drop, Purge, Redrive, Peek, ListQueues,
                           Consume, Cancel, Settle, Keep, Forget, StartReplay, ReadBackup, Barrier,
                           Refused, Restrict, ContinueReplay, StopReplay, Drained, Paused, Leave>;

struct Command {
  core::ClientId client = 0;
  std::uint64_t ticket = 0;  // Comes back in the answer; 0 asks for none.
  Order order;
};

}  // namespace holler::queue
