#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/history_feed.h"
#include "broker/store/postgres/history/history_rules.h"
#include "broker/store/postgres/store_context.h"

namespace holler::postgres {

using Seq = std::int64_t;

// A message that no rule wants keeps its row until it is this old, so that every broker can read
// it.
constexpr core::Duration kFeedGrace = std::chrono::seconds(30);
// What a message takes besides its record, with the indexes.
constexpr std::size_t kBytesPerKeptRow = 200;

// A half-open range of names that contains every topic that a pattern matches.
struct NameRange {
  explicit NameRange(std::string_view pattern);

  std::string low;
  std::string high;
};

// Appends to the table `history`, and follows it in the order of seq from this broker's position.
class HistoryLog final : public store::HistoryFeed {
 public:
  struct State {
    Seq newest = 0;
    Seq last_visible = 0;        // Readers must not get ahead of follow().
    std::int64_t last_trim = 0;  // The highest `history_topics.trim`.
    std::shared_ptr<RuleSet> rules;
  };

  explicit HistoryLog(StoreContext& context);

  void append(std::span<const core::OwnedMessage* const> messages,
              std::span<const std::string> notes, core::Time now,
              store::NamespaceId namespace_id) override;
  Batch follow(store::Amount most) override;

  void committed();
  void rolled_back();

  // The highest seq that this broker has confirmed or passed on.
  Seq newest_known() const {
    return std::max(committed_position_.seq, committed_position_.last_appended);
  }

  Seq newest();
  State state();
  std::vector<store::KeepRule> rules();
  // About what all messages take in the database. Cheap enough for each message.
  std::size_t bytes_used();
  // A damaged message is set aside. Its row stays, empty, so that later readers see the gap too.
  std::optional<core::OwnedMessage> unpack(Seq seq, std::string_view topic,
                                           std::string_view record);
  // How many it has appended since the last call.
  std::size_t take_appended_count() { return std::exchange(appended_count_, 0); }

 private:
  struct Position {
    Seq seq = 0;
    Seq last_appended = 0;         // By this broker.
    bool is_known = false;         // False until the database is first reached.
    bool has_pending_gap = false;  // Subscribers missed messages before it was reached.
  };

  void load_position();
  void append_batch(std::span<const core::OwnedMessage* const> messages,
                    std::span<const std::string> notes, core::Time now,
                    store::NamespaceId namespace_id);
  // Moves the position over numbers that have no row, and returns whether messages were missed.
  bool advance_to(Seq seq);

  StoreContext& context_;
  Connection& connection_;
  const std::int64_t origin_;  // Tells this broker's messages from those of others.
  const std::chrono::steady_clock::time_point opened_at_ = std::chrono::steady_clock::now();
  Position position_;
  Position committed_position_;
  std::optional<std::size_t> bytes_used_;  // For one transaction.
  bool is_followed_ = false;
  std::size_t appended_count_ = 0;
  std::shared_ptr<RuleSet> rules_;
  std::int64_t rules_version_ = 0;
};

}  // namespace holler::postgres
