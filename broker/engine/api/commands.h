#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/specs.h"

// What clients ask of the engine. A field that is optional and empty was not stated.
//
// Refusals have these codes: `no-queue` or `not-found` for what is missing, `locked` for another
// client's exclusive queue, `denied` for a missing right or a reserved name, `conflict` for
// settings that differ or a condition that fails, `syntax` for a bad value, and `limit` for one too
// many.
namespace holler::engine {

// Names one delivery of a job to a client. Ids rise.
using DeliveryId = std::uint64_t;

// Names a scope: some of one client's consumers, held jobs and publishes, which can share a
// prefetch limit and be closed together. The client never reuses a number, and 0 is no scope.
using ScopeId = std::uint32_t;

// The last deliveries that reached a client. Later ones never did, and so cost no attempt. Durable
// queues and those in memory deliver independently, so each has its own.
struct LastSent {
  DeliveryId durable = 0;
  DeliveryId in_memory = 0;
};

// Publishing and settling. These are batches: see Answer for what becomes of each entry.

struct Settle {
  enum class Action : std::uint8_t {
    kAck,
    kRetry,
    kDeadLetter,
    kTouch,   // Restarts its deadline.
    kReturn,  // It was not tried, so it costs no attempt.
    kDetach,  // For a claimed job: it stays held when its client leaves.
  };

  std::vector<DeliveryId> deliveries;
  Action action = Action::kAck;
  std::optional<Duration> delay;  // For kRetry, in place of the queue's backoff.
  // For a client that cannot be told of a failure. Jobs that it no longer holds are passed over,
  // and if the store fails the engine tries again. Otherwise each such job fails with `no-job`.
  bool is_unconfirmed = false;
  // For kRetry and kDeadLetter: it becomes the jobs' last error, unless it is empty. It has passed
  // job_error().
  std::string error;
};

// Names the hold on a claimed job, in the whole cluster. See Consume::Kind::kClaim.
struct Receipt {
  BrokerId broker = 0;
  ClientId client = 0;
  DeliveryId delivery = 0;

  bool operator==(const Receipt&) const = default;
};

// Settles a job that any client has claimed. It is refused as `no-job` if that is no longer held.
struct SettleClaim {
  Receipt receipt;
  Settle settle;  // Without deliveries.
};

// Stores each message in all of the queues that it is routed to, or in none.
struct Publish {
  enum class Source : std::uint8_t {
    kExchange,          // It has an envelope. The engine routes it, also to subscribers.
    kTopic,             // Subscribers have had it.
    kTopicWithHistory,  // Subscribers get it from the engine, because history may give it a seq.
    kRejected,  // The queues in `extra_keys` have rejected it for another broker, and dead-letter
                // it.
  };

  struct Entry {
    OwnedMessage message;
    Source source = Source::kExchange;
    bool mandatory = false;  // If no queue takes it, it comes back.
    std::vector<std::string> extra_keys;
    // Its reply-to, set only if the publisher may not send to that name. The publish is denied if a
    // queue has that name.
    std::string reply_queue;
  };

  std::vector<Entry> entries;
  ScopeId scope = 0;
  // If a store is full, the client is Blocked until there is room. Its later commands wait too, but
  // for those that can make room. Otherwise the entry fails.
  bool waits_for_room = false;
  // Stop at the first error other than `queue-full`. Unless it is `storage` or `limit`, the scope's
  // held jobs can no longer be acknowledged, because a pipelined ack may depend on that publish.
  bool stops_at_error = false;
  // All entries and settlements take effect in one commit, or none does. A job that has gone back
  // to its queue refuses it as `no-job`.
  bool is_transaction = false;
  std::vector<Settle> settlements;
  std::string user;  // Ids are for each user.
  // If an entry has to wait, those before it get a partial Answer meanwhile.
  bool wants_partial_answers = false;
};

// Queues.

// The settings that ChangeQueue can change. Their numbers are stored.
enum class Setting : std::uint8_t {
  kAttempts = 0,
  kMax = 1,
  kBackoff = 2,
  kDeadline = 3,
  kTtl = 4
};

struct SettingSet {
  bool has(Setting setting) const { return (bits & bit_of(setting)) != 0; }
  void add(Setting setting) { bits |= bit_of(setting); }
  bool operator==(const SettingSet&) const = default;
  static std::uint32_t bit_of(Setting setting) { return 1U << static_cast<unsigned>(setting); }

  std::uint32_t bits = 0;
};

struct ExistingQueue {
  std::string_view name;           // As it is shown.
  std::string_view declared_name;  // As it was declared.
  const QueueSpec& spec;
  bool is_own;         // It is temporary, and this client's.
  SettingSet changed;  // By ChangeQueue.
};

// The answer counts the jobs that wait, and the consumers.
struct DeclareQueue {
  // Decides whether the declaration stands, by its protocol's rules and in that protocol's words.
  // `existing` is null if the queue is to be made. It runs on the engine's threads.
  using Check = std::function<Refusal(const ExistingQueue* existing)>;

  std::string name;
  QueueSpec spec;
  std::optional<std::string> pattern;  // Topics that it is to take, besides any that it has.
  bool passive = false;                // It only looks.
  Check check;                         // May be empty.
};

// Changes what is stated, and nothing else. Only a work queue has these settings, but any queue can
// be paused.
struct ChangeQueue {
  std::string name;
  std::optional<std::uint64_t> attempts;
  std::optional<std::uint64_t> max;  // 0 is no limit.
  std::optional<Duration> backoff;
  std::optional<Duration> deadline;
  std::optional<Duration> ttl;  // 0 is no limit.
  std::optional<bool> paused;   // A paused queue takes jobs, and delivers none.
};

struct Unbind {
  std::string name;
  std::string pattern;
};

// For the next two, the right to manage the queue is needed, and only an admin may act on another
// client's exclusive queue. With `as_owner`, an exclusive queue is for its owner to act on, and for
// nobody else. The answer counts the jobs that waited.

struct DeleteQueue {
  std::string name;
  bool as_owner = false;
  bool if_exists = false;
  bool if_unused = false;
  bool if_empty = false;
};

// This and Redrive may take many commits, and the client's later commands wait for them.
struct Purge {
  std::string name;
  bool as_owner = false;
};

// Moves the dead letters of a queue back into it.
struct Redrive {
  std::string name;
};

struct Peek {
  std::string name;
  std::optional<std::uint64_t> count;
};

struct ListQueues {
  // If the durable store is slow to answer, the last counts that are known will do.
  bool may_be_stale = false;
  // Instead of the submission's. The shard has checked that the client belongs to all of them.
  bool of_all_namespaces = false;
  bool in_detail = false;  // See QueueSummary. For durable queues, it asks all other brokers.
  std::optional<std::string> only_queue;  // A missing one is no error.
};

// Its answer has the queue's consumers on all brokers, and its activity.
struct ListConsumers {
  std::string name;
};

// Single jobs. These name them by their lasting ids, and also find those in the queue's NAME.dead.

// Its answer has a JobPage.
struct ListJobs {
  std::string name;
  std::string state;  // As name_of(JobStatus) has it. "all" or empty is all but the dead letters.
  std::string after;  // JobPage::next of the page before.
  std::optional<std::uint64_t> count;
  std::optional<std::uint64_t> only_job;  // Lists this one, with its whole payload.
};

// The job must not be held.
struct ManageJob {
  enum class Action : std::uint8_t {
    kRetry,  // Ends its delay, or moves a dead letter back with fresh attempts.
    kDelete,
  };

  std::string name;
  std::uint64_t job = 0;
  Action action = Action::kRetry;
};

// Exchanges.

struct DeclareExchange {
  // As DeclareQueue::Check, for an exchange that exists.
  using Check = std::function<Refusal(const ExchangeSpec& existing)>;

  std::string name;
  ExchangeSpec spec;
  bool passive = false;
  Check check;
};

struct DeleteExchange {
  std::string name;
  bool if_unused = false;
  bool is_automatic = false;  // Only if it is still to be auto-deleted.
};

// Adding a binding twice, or removing one that is not there, is no error.
struct Bind {
  std::string source;
  std::string destination;
  bool to_exchange = false;
  std::string key;
  Fields arguments;  // In any order.
  bool remove = false;
};

// Its answer has the exchanges that the client may see, or the one named here with its bindings.
struct ListExchanges {
  std::optional<std::string> exchange;
  // The rest are for a listing without `exchange`.
  bool with_all_bindings = false;     // They then have their queues' declared names.
  std::optional<std::string> source;  // Only this exchange, if it exists.
  // Only the bindings to a queue or exchange of this name, their sources, and that exchange.
  std::optional<std::string> destination;
};

// Consuming.

// Repeating it changes the prefetch.
struct Consume {
  enum class Kind : std::uint8_t {
    kPlain,
    // It runs several jobs at once, so a last attempt that ran alone would leave it nearly idle.
    kPool,
    // Its jobs can be detached, and settled by any client that has their receipts. They always have
    // a deadline, and never run alone.
    kClaim,
  };

  std::string name;
  core::Tag tag = core::kUntagged;
  std::optional<std::uint64_t> prefetch;  // kMaxHeldPerClient is as good as no limit.
  ScopeId scope = 0;
  bool no_ack = false;     // Its jobs are finished as they are delivered, so it has no prefetch.
  bool exclusive = false;  // Whichever comes second, this or another consumer, is `denied`.
  bool only_prefetch = false;  // It may change a consumer, but not create one.
  std::string holder;          // Describes the client in listings of jobs. Its shard sets this.
  Kind kind = Kind::kPlain;
  std::int32_t priority = 0;  // A lower one gets jobs only while no higher one can take them.
  std::optional<Duration> deadline;  // In place of the queue's.
};

struct Cancel {
  std::string name;
  core::Tag tag = core::kUntagged;
};

// Fetches one job. The answer's count is 1 if a JobDelivery with this tag came just before it.
struct Get {
  std::string name;
  core::Tag tag = core::kUntagged;
  ScopeId scope = 0;
  bool no_ack = false;
  std::string holder;  // As in Consume.
};

// For each consumer that the scope has now, or else as one limit that all of them share.
struct SetPrefetch {
  ScopeId scope = 0;
  std::uint16_t count = 0;  // 0 is no limit.
  bool shared = false;
};

// Cancels its consumers, and puts its jobs back. No JobDelivery for it follows the answer.
struct CloseScope {
  ScopeId scope = 0;
  LastSent last_sent;
};

// History and backups.

struct Keep {
  std::string pattern;
  std::optional<std::uint64_t> count;
  std::optional<Duration> age;
};

struct Forget {
  std::string pattern;
};

// Where a replay begins: after a seq, or else with the last few messages of each topic.
struct ReplayStart {
  std::optional<std::uint64_t> after;
  std::uint64_t last = 0;
};

// After its answer comes one ReplayChunk, and one more for each ContinueReplay.
struct StartReplay {
  std::uint64_t replay = 0;  // The client's own number for it.
  std::string pattern;
  ReplayStart start;
  std::size_t first_chunk = SIZE_MAX;  // In bytes, if it is to be smaller than usual.
};

struct ReadBackup {
  bool from_start = false;
  // Otherwise it has only the submission's namespace. The shard sets this.
  bool of_all_namespaces = false;
};

// Ordering.

// Answered once the durable store has committed all that came before it, from any client.
struct Barrier {};

// The broker is about to stop, so it gives out no more jobs that need settling. The answer counts
// those still held, also by clients of other brokers. It may be repeated.
struct BeginStop {
  bool returns_detached_jobs = false;  // The time for settling them is up.
};

// Answered once all history that a shared store has by now has gone to subscribers.
struct CatchUp {};

// Makes every shard mark the cut for a client that moves between brokers. It comes back as an
// event, and so has the same place among the events of every shard. The fields are for the marker.
struct MarkCut {
  std::uint64_t token = 0;
  ClientId client = 0;
  std::uint64_t other_broker = 0;
  ClientId other_client = 0;
};

// Stands in for a command that was refused on its way, so that the answer keeps its place.
struct Refused {
  Error error;
};

// The commands below get no answer.

// The client has new rights. They apply to its earlier commands that have not finished, and end the
// consumers and replays that they do not allow. Its submission has the namespace that the client
// is in now: what it still has under way in another is treated as if it had no rights there.
struct UpdateRights {
  UserPtr user;
};

// The client, or one of its scopes, is closing. Its publishes that wait for room are refused as
// `limit`, and are stored nowhere.
struct StopWaiting {
  ScopeId scope = 0;  // With none, no later publish of the client waits either.
};

struct ContinueReplay {
  std::uint64_t replay = 0;
};

struct StopReplay {
  std::uint64_t replay = 0;
};

// This much of the jobs that were delivered has been written to the client's socket.
struct JobsWritten {
  std::size_t bytes = 0;
};

// The broker has stopped reading this client, so it cannot settle jobs. Its deadlines are
// suspended.
struct Paused {
  bool paused = false;
};

// A shard's reply to FindSubscribers, with those of its topics that have any.
struct SubscribersFound {
  BrokerId peer = 0;
  std::uint64_t call = 0;
  std::vector<std::string> topics;
};

struct Leave {
  bool orderly = false;
  LastSent last_sent;
};

using Command =
    std::variant<Publish, Settle, SettleClaim, DeclareQueue, ChangeQueue, Unbind, DeleteQueue,
                 Purge, Redrive, Peek, ListQueues, ListConsumers, ListJobs, ManageJob,
                 DeclareExchange, DeleteExchange, Bind, ListExchanges, Consume, Cancel, Get,
                 SetPrefetch, CloseScope, Keep, Forget, StartReplay, ReadBackup, Barrier, BeginStop,
                 CatchUp, MarkCut, Refused, UpdateRights, StopWaiting, ContinueReplay, StopReplay,
                 JobsWritten, Paused, SubscribersFound, Leave>;

template <class T, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

template <class... Types>
bool is_one_of(const Command& command) {
  return (std::holds_alternative<Types>(command) || ...);
}

// A command, and who it is from. One client's commands are answered in their order, except while
// that client is Blocked.
struct Submission {
  ClientId client = 0;
  std::uint64_t command_id = 0;  // Comes back in the answer. 0 asks for no answer.
  Command command;
  UserPtr user;  // For the rights that depend on routes or owners.
  // Where its names and topics are. A client's next command may be for another namespace.
  NamespaceIndex ns = kRootNamespace;
};

}  // namespace holler::engine
