#pragma once

#include <string_view>

#include "broker/store/history_store.h"
#include "broker/store/postgres/history/history_log.h"
#include "broker/store/postgres/history/history_trimmer.h"

namespace holler::postgres {

// The HistoryStore. It changes the rules, and owns the log and the trimmer. Every write takes the
// exclusive lock, so seqs become visible in order.
//
// A topic's messages have the ordinals 1, 2, 3 and so on. Its row in `history_topics` has:
//  - `added`, `dropped` and `freed`: the last ordinal that was appended, that no rule wants, and
//    whose row was deleted. So freed <= dropped <= added.
//  - `trim`: a number from one sequence, taken whenever the topic drops messages.
//  - `due`: when the trimmer must next look at it.
// After a rule is narrowed the trimmer visits all topics. `history_state.sweep` is the next one.
class HistoryTables final : public store::HistoryStore {
 public:
  explicit HistoryTables(StoreContext& session)
      : context_(session), connection_(session.connection), log_(session) {}

  void committed() { log_.committed(); }
  void rolled_back() { log_.rolled_back(); }
  std::size_t bytes_used() { return log_.bytes_used(); }
  Seq newest_known() const { return log_.newest_known(); }
  // Returns whether there is more to do.
  bool tidy(core::Time now) { return trimmer_.tidy(now); }

  std::vector<store::KeepRule> rules() override { return log_.rules(); }
  void keep(const store::KeepRule& rule, core::Time now) override;
  void forget(std::string_view pattern, core::Time now, store::NamespaceId namespace_id) override;

  void append(std::span<const core::OwnedMessage* const> messages, core::Time now,
              store::NamespaceId namespace_id) override {
    log_.append(messages, {}, now, namespace_id);
  }
  std::uint64_t newest() override;

  store::HistoryFeed* feed() override { return &log_; }

 private:
  std::unique_ptr<store::HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                             std::uint64_t last, core::Time now,
                                             store::NamespaceId namespace_id) override;
  void rules_changed(bool narrows);

  StoreContext& context_;
  Connection& connection_;
  HistoryLog log_;
  HistoryTrimmer trimmer_{connection_, log_};
};

}  // namespace holler::postgres
