#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "broker/store/history_store.h"
#include "broker/store/postgres/history/history_log.h"

namespace holler::postgres {

// The HistoryStore. It owns the log, changes the rules, and trims what they no longer want. Every
// write takes the exclusive lock, so seqs become visible in order.
//
// A topic's messages have the ordinals 1, 2, 3 and so on. Its row in `history_topics` has:
//  - `added`, `dropped` and `freed`: the last ordinal that was appended, that no rule wants, and
//    whose row was deleted. So freed <= dropped <= added.
//  - `trim`: a number from one sequence, taken whenever the topic drops messages.
//  - `due`: when tidy() must next look at it.
// After a rule is narrowed tidy() visits all topics. `history_state.sweep` is the next one.
class HistoryTables final : public store::HistoryStore {
 public:
  explicit HistoryTables(StoreContext& context)
      : context_(context), connection_(context.connection), log_(context) {}

  void committed() {
    log_.committed();
    at_count_.clear();
  }
  void rolled_back() {
    log_.rolled_back();
    at_count_.clear();
  }
  std::size_t bytes_used() { return log_.bytes_used(); }
  Seq newest_known() const { return log_.newest_known(); }
  // Records which messages the rules have dropped, and deletes them. Readers apply the rules
  // themselves, so this may come late, and any broker may do it. Returns true if there is more.
  bool tidy(core::Time now);

  std::vector<store::KeepRule> rules() override { return log_.rules(); }
  void keep(const store::KeepRule& rule, core::Time now) override;
  void forget(std::string_view pattern, core::Time now, store::NamespaceId namespace_id) override;

  void append(std::span<const core::OwnedMessage* const> messages, core::Time now,
              store::NamespaceId namespace_id) override {
    log_.append(messages, {}, now, namespace_id);
  }
  bool is_at_count(std::string_view topic, store::NamespaceId namespace_id) override;
  std::uint64_t newest() override { return static_cast<std::uint64_t>(log_.newest()); }

  store::HistoryFeed* feed() override { return &log_; }

 private:
  std::unique_ptr<store::HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                             std::uint64_t last, core::Time now,
                                             store::NamespaceId namespace_id) override;
  void rules_changed(bool narrows);
  // Call it before a rule is added or changed, so that the new rule revives no dropped message.
  void apply_current_rules(store::NamespaceId namespace_id, std::string_view pattern,
                           core::Time now);
  // Each row has the name of a topic and its namespace.
  void trim(const Result& topics, core::Time now, std::size_t most_deleted);
  void trim_namespace(store::NamespaceId namespace_id, std::span<const std::string_view> topics,
                      core::Time now, std::size_t most_deleted);

  StoreContext& context_;
  Connection& connection_;
  HistoryLog log_;
  std::map<std::pair<store::NamespaceId, std::string>, bool> at_count_;  // For one transaction.
};

}  // namespace holler::postgres
