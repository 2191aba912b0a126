#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "broker/core/access.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/traits.h"
#include "broker/engine/api/types.h"

// What clients ask of the engine. What is optional was not stated.
namespace holler::engine {

using DeliveryId = std::uint64_t;  // Names one handing out of a job. They rise.
// A group of one client's consumers and held jobs. The client never reuses a number, and 0 is none.
using ChannelId = std::uint32_t;

struct PublishOptions {
  Duration delay{0};
  std::string id;
  std::string key;
  std::uint64_t priority = 0;
  // For the copies in queues. Its exchange is kTopicExchange, and its key the topic.
  std::shared_ptr<const Envelope> envelope;
  bool waits = false;     // For room, as a Send does.
  ChannelId channel = 0;  // For Abandon.
};

// The answer counts the queues and histories that took it. A queue at its limit is `queue-full`.
struct Publish {
  OwnedMessage content;
  PublishOptions options;
  bool kept = false;  // Subscribers have not had it, because it may need a seq.
  std::string user;   // Whose id it is, if it has one.
};

// Messages that another broker has taken, for the queues in memory. The answer counts the copies
// that found no room.
struct Relay {
  std::vector<Publish> messages;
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

// This and Redrive may take many commits, and the client's later commands wait for them. The answer
// counts the jobs.
struct Purge {
  std::string name;
  bool heeds_owner = false;  // An exclusive queue is then `locked` to others, and needs no admin.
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
  std::optional<std::uint64_t> prefetch;  // kMostHeldPerClient is as good as no limit.
  ChannelId channel = 0;
  bool no_ack = false;     // Its jobs are finished as they are handed out, so it has no prefetch.
  bool exclusive = false;  // Whichever comes second, this or another consumer, is `denied`.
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
struct Barrier {
  ChannelId channel = 0;  // For Abandon.
};

// Exchanges and plain queues. What is missing is `no-queue` or `not-found`, another client's
// exclusive queue is `locked`, a reserved name or a missing right is `denied`, traits that differ
// or a condition that fails is `conflict`, a bad value is `syntax`, and one too many is `limit`.

// In a plain queue, kNack puts a job back at once and in its place, and kDead dead-letters or drops
// it. Jobs that are no longer held are passed over. If storage fails, it is tried again.
struct SettleMany {
  std::vector<DeliveryId> deliveries;
  Settle::Verdict verdict = Settle::Verdict::kAck;
};

// Messages for exchanges, each stored in all of its queues or in none. The answer counts those that
// were dealt with and lists their mishaps. A refusal is that of the next message, and the rest are
// not stored either, unless it says that the outcome is unknown.
//
// While there is no room, the client is Blocked: this waits, and so do its later commands but for
// those that may make room: settlements, unconditional deletions, and what it takes to consume.
struct Send {
  struct Letter {
    OwnedMessage content;    // It needs an envelope. The engine fills in the topic.
    bool mandatory = false;  // If no queue takes it, it comes back.
    std::vector<std::string> more_keys;
    // Where its answer is to go, if the sender has no right to that name. No queue may have it.
    std::string reply_queue;
  };

  std::vector<Letter> letters;
  // A refusal other than `storage` or `limit` ends it, so its jobs can then only go back.
  ChannelId channel = 0;
  // All letters and settlements take effect in one commit. If it is refused, none does, and the
  // count is 0. A letter that a queue rejects refuses it as `queue-full`, and a job that has gone
  // back to its queue as `no-job`.
  bool is_transaction = false;
  std::vector<SettleMany> settlements;  // Only of a transaction.
};

// The answer has the jobs that wait as its count, and the consumers.
struct DeclareQueue {
  std::string name;
  QueueTraits traits;
  bool passive = false;  // It only looks.
  // The session has made the name up: kReservedPrefix, and then what cannot be guessed. Whoever
  // learns it may send there.
  bool server_named = false;
};

// The answer counts the jobs that waited. It is no fault if there is no such queue.
struct DeleteQueue {
  std::string name;
  bool if_unused = false;
  bool if_empty = false;
};

struct DeclareExchange {
  std::string name;
  ExchangeTraits traits;
  bool passive = false;
};

struct DeleteExchange {
  std::string name;
  bool if_unused = false;
};

// Adding one twice, or removing one that is not there, is no fault.
struct Bind {
  std::string source;
  std::string destination;
  bool to_exchange = false;
  std::string key;
  Fields arguments;  // In any order, with x-match if there is one.
  bool remove = false;
};

// The answer's count is 1 if a JobDelivery with this tag has come just before it, and otherwise 0.
struct Get {
  std::string name;
  core::Tag tag = core::kUntagged;
  ChannelId channel = 0;
  bool no_ack = false;
};

// For each consumer that the channel has now, or else as a limit that all of its consumers share.
struct SetPrefetch {
  ChannelId channel = 0;
  std::uint16_t count = 0;  // 0 is no limit.
  bool shared = false;
};

// Cancels its consumers, and puts its jobs back. No JobDelivery for it follows the answer.
struct CloseChannel {
  ChannelId channel = 0;
  DeliveryId last_sent = 0;  // Later jobs never reached the client.
};

// Stands in for a command that was refused on its way, so that the answer comes in its turn.
struct Refused {
  core::Error error;
};

// Those below get no answer.

// The client's rights have changed. They apply to its earlier commands that are not finished, and
// its consumers and replays that they do not allow end.
struct Restrict {
  std::shared_ptr<const core::User> user;  // Null on a broker with no users.
};

// The client, or one of its channels, is closing. Its publishes that wait are refused as `limit`,
// and are stored nowhere.
struct Abandon {
  ChannelId channel = 0;  // With none, no later publish of the client waits either.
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
                           Refused, Restrict, ContinueReplay, StopReplay, Drained, Paused, Leave,
                           Send, DeclareQueue, DeleteQueue, DeclareExchange, DeleteExchange, Bind,
                           Get, SettleMany, SetPrefetch, CloseChannel, Relay, Abandon>;

struct Command {
  core::ClientId client = 0;
  std::uint64_t ticket = 0;  // Comes back in the answer; 0 asks for none.
  Order order;
  // For the rights that depend on routes or owners. Null on a broker with no users.
  std::shared_ptr<const core::User> user;
};

inline std::string name_of(const std::shared_ptr<const core::User>& user) {
  return user != nullptr ? user->name : std::string();
}

}  // namespace holler::engine
