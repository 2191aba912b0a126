#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/cluster/entry.h"
#include "broker/session/admin.h"

// The entries of the stream that carry no messages, but what brokers tell and ask each other.
namespace holler::cluster {

// What an admin of one broker wants of the others.
struct SurveyQuestion {
  enum class Kind : std::uint8_t {
    kListConnections,
    kListTopics,
    kKick,
    kListTraffic,
    kListSubscribers,
    kRoundTrip,  // The empty reply follows all that the broker has to tell of its roster.
  };

  Kind kind = Kind::kListConnections;
  std::string filter;                  // For kListTopics, and the topic for kListSubscribers.
  core::ClientId connection = 0;       // For kKick.
  std::vector<std::uint64_t> brokers;  // Those that are to answer.
  std::uint64_t id = 0;                // Chosen by the broker that asks.
  std::string namespace_name{core::kRootNamespaceName};
  bool includes_unplaced = false;  // Also the connections that are in no namespace yet.
  bool wants_snapshot = false;     // For kRoundTrip: all entries, and not only the latest changes.
};

struct SurveyReply {
  std::vector<session::ConnectionInfo> connections;
  std::vector<std::pair<std::string, std::size_t>> topics;  // Patterns, and their subscribers.
  std::size_t omitted = 0;                                  // How many more rows there are.
  bool has_kicked = false;
  std::uint64_t to_broker = 0;  // The one that asked.
  std::uint64_t question = 0;   // Its SurveyQuestion::id.
  std::vector<session::TopicTraffic> traffic;
};

// Marks a place among one shard's messages, for a client that moves between two brokers.
struct Marker {
  static constexpr std::uint32_t kMaxShardCount = 256;

  std::uint64_t token = 0;    // Names the move.
  core::ClientId client = 0;  // The client's id on the sender.
  std::uint64_t other_broker = 0;
  core::ClientId other_client = 0;  // Its id there. Only the old broker knows it.
  std::uint32_t shard = 0;
  std::uint32_t shard_count = 0;

  bool operator==(const Marker&) const = default;
};

OutgoingEntry write_marker(const Marker& marker);
OutgoingEntry write_heartbeat(const session::BrokerStatus& status);
// A broker's last entry.
OutgoingEntry write_goodbye();
OutgoingEntry write_question(const SurveyQuestion& question);
// The last rows are counted as omitted if an entry has no room for them.
OutgoingEntry write_reply(const SurveyReply& reply);

// Whether it is a question or a reply, which the shards handle.
bool is_question_or_reply(const Entry& entry);
bool is_goodbye(const Entry& entry);
bool is_marker(const Entry& entry);
// These return nothing for an entry of another kind.
std::optional<session::BrokerStatus> read_heartbeat(const Entry& entry);
std::optional<SurveyQuestion> read_question(const Entry& entry);
std::optional<Marker> read_marker(const Entry& entry);
// Also nothing if it is for another broker.
std::optional<SurveyReply> read_reply(const Entry& entry, std::uint64_t own_broker);

// With a question mark for each blank, quote, backslash and byte that is not printable ASCII, so
// that it needs no escaping in a line or as a key in JSON.
std::string as_printable_word(std::string text);

}  // namespace holler::cluster
