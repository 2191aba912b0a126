#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/types.h"

// What queues, exchanges and bindings are declared with.
namespace holler::engine {

// Begins the names of the built-in exchanges, and of queues that the broker has named.
constexpr std::string_view kReservedPrefix = "amq.";

enum class Lifetime : std::uint8_t {
  kDurable,
  kMemory,
  kTemporary,  // In memory, and deleted when the client that declared it leaves.
};

// The settings of a queue. There is one kind of queue, and each protocol fills these in its own
// way: see declare_work_queue(). The defaults are a queue with no limits that retries at once, for
// ever.
struct QueueSpec {
  // What happens to a job that a consumer does not acknowledge.
  struct Retry {
    std::uint32_t max_attempts = 0;  // 0 is no limit.
    Duration backoff{0};             // Before the second attempt. It doubles after that.
    Duration deadline{0};            // For settling a job. 0 is none.
    // The last attempt goes to a worker that holds nothing else, so that a crash which another job
    // causes cannot make this one a dead letter.
    bool isolates_last_attempt = false;
    // Whether a consumer that closes in an orderly way costs its jobs an attempt.
    bool counts_orderly_return = true;
    bool reports_attempts = false;  // Protocols add the count to a repeated delivery.

    bool operator==(const Retry&) const = default;
  };

  struct Expiry {
    std::optional<Duration> ttl;
    // If true, a job that has expired stays until those ahead of it have gone. A message's own
    // expiration always works that way.
    bool only_at_head = true;
    std::optional<Duration> unused;  // The queue is deleted after so long with no consumer or Get.

    bool operator==(const Expiry&) const = default;
  };

  struct Overflow {
    enum class Action : std::uint8_t { kDropOldest, kReject, kRejectAndDeadLetter };

    std::optional<std::uint64_t> max_jobs;
    std::optional<std::uint64_t> max_bytes;  // Of the payloads.
    std::optional<Action> action;            // kDropOldest unless it is stated.
    bool counts_all_jobs = false;            // If not, held and delayed jobs do not count.

    bool rejects() const { return action.value_or(Action::kDropOldest) != Action::kDropOldest; }
    bool operator==(const Overflow&) const = default;
  };

  // Where a job goes that is rejected, expires, overflows or runs out of attempts.
  struct DeadLetters {
    enum class Target : std::uint8_t {
      kDiscard,
      kExchange,
      kOwnQueue,  // NAME.dead, which is made and deleted with this queue.
      kKeep,      // This is such a NAME.dead, whose jobs never expire and stay if rejected.
    };

    Target target = Target::kDiscard;
    std::string exchange;
    std::optional<std::string> key;  // Replaces the message's routing key.
    bool at_least_once = false;      // A dead letter that the exchange cannot route waits.

    bool operator==(const DeadLetters&) const = default;
  };

  bool durable = false;
  bool temporary = false;     // It overrides `durable`.
  bool exclusive = false;     // Temporary, and no other client may use it.
  bool auto_delete = false;   // It is deleted when its last consumer goes.
  bool server_named = false;  // Its name cannot be guessed, so whoever learns it may send there.
  Retry retry;
  Expiry expiry;
  Overflow overflow;
  DeadLetters dead_letters;
  // Higher priorities count as this one. With none, all are equal.
  std::optional<std::uint64_t> max_priority;
  std::string annotations;  // What the declaring protocol wants to remember. The engine ignores it.
  // Only one consumer gets jobs, in the whole cluster. When it goes, another takes over.
  bool has_single_active_consumer = false;

  Lifetime lifetime() const {
    if (temporary || exclusive) return Lifetime::kTemporary;
    return durable ? Lifetime::kDurable : Lifetime::kMemory;
  }
  bool is_dead_letter_queue() const { return dead_letters.target == DeadLetters::Target::kKeep; }
  bool has_dead_letter_queue() const {
    return dead_letters.target == DeadLetters::Target::kOwnQueue;
  }
  bool has_dead_letter_exchange() const {
    return dead_letters.target == DeadLetters::Target::kExchange;
  }
  bool operator==(const QueueSpec&) const = default;
};

struct ExchangeSpec {
  enum class Kind : std::uint8_t { kDirect, kFanout, kTopic, kHeaders };

  Kind kind = Kind::kDirect;
  bool durable = false;
  bool auto_delete = false;              // It is deleted with the last binding from it.
  bool internal = false;                 // Only other exchanges may send to it.
  std::optional<std::string> alternate;  // The exchange that gets what matches no binding.
  bool delays = false;  // Queues hold its messages back for as long as their kDelayField says.

  bool operator==(const ExchangeSpec&) const = default;
};

// In the order of ExchangeSpec::Kind.
constexpr auto kExchangeKindNames =
    std::to_array<std::string_view>({"direct", "fanout", "topic", "headers"});

// A header of a message, or an argument of a binding. Values are compared byte for byte, so text
// must be just itself. Any other value is kNonTextMark, a letter for its type, and one canonical
// form.
struct Field {
  std::string name;
  std::optional<std::string> value;  // With none, a binding asks only that the header be there.

  bool operator==(const Field&) const = default;
};
using Fields = std::vector<Field>;
constexpr std::string_view kNonTextMark{"\0\xff", 2};

// Finds the headers in Envelope::properties, which only a protocol can read. It adds a field named
// kExtraKeyField for each further routing key, and a kDelayField with the milliseconds that the
// message asks an exchange to delay it. It runs on the engine's threads.
using FieldsReader = Fields (*)(std::string_view properties);
constexpr std::string_view kExtraKeyField{"\0key", 4};
constexpr std::string_view kDelayField{"\0wait", 5};

}  // namespace holler::engine
