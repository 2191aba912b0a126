#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/types.h"

// What exchanges, their bindings and plain queues are declared with.
namespace holler::engine {

// Only the broker makes such names. Those of queues cannot be guessed.
constexpr std::string_view kReservedPrefix = "amq.";

// A header, or an argument of a binding. Values are compared byte for byte, so text must be just
// itself, and any other value one canonical form that no text is likely to have.
struct Field {
  std::string name;
  std::optional<std::string> value;  // With none, a binding asks only that the header be there.

  bool operator==(const Field&) const = default;
};
using Fields = std::vector<Field>;

// Names a field for each further routing key of a message. No header has this name.
constexpr std::string_view kMoreKeyField{"\0key", 4};

// Finds the headers in Envelope::properties. It runs on the engine's thread.
using FieldsReader = Fields (*)(std::string_view properties);

struct ExchangeTraits {
  enum class Kind : std::uint8_t { kDirect, kFanout, kTopic, kHeaders };

  Kind kind = Kind::kDirect;
  bool durable = false;
  bool auto_delete = false;              // It goes with the last binding from it.
  bool internal = false;                 // Only other exchanges send to it.
  std::optional<std::string> alternate;  // Gets what matches no binding.

  bool operator==(const ExchangeTraits&) const = default;
};

// A plain queue has no twin for dead letters, no deadline and no backoff.
struct QueueTraits {
  enum class Overflow : std::uint8_t { kDropHead, kReject, kRejectAndDeadLetter };

  bool durable = false;      // On disk, unless it is exclusive.
  bool exclusive = false;    // To the client that declared it, and gone with it.
  bool auto_delete = false;  // It goes with its last consumer.
  std::optional<Duration> message_ttl;
  std::optional<Duration> expires;  // It goes after so long with no consumer, Get or declaration.
  // These two count jobs that are not held, and their payloads.
  std::optional<std::uint64_t> max_length;
  std::optional<std::uint64_t> max_bytes;
  std::optional<Overflow> overflow;
  std::optional<std::string> dead_letter_exchange;
  std::optional<std::string> dead_letter_key;
  std::optional<std::uint64_t> max_priority;
  std::optional<std::uint64_t> delivery_limit;  // How often a job may come back.
  std::string other;  // Settings that mean nothing here, but that a repeat must have too.
  bool unlimited_deliveries = false;  // It was stated that there is no such limit.
  bool quorum = false;                // Its jobs say how often they have come back.
  bool at_least_once = false;         // A dead letter waits even if it has no route.

  bool operator==(const QueueTraits&) const = default;
};

}  // namespace holler::engine
