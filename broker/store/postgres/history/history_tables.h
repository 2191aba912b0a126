#pragma once

#include <string_view>

#include "broker/store/history_store.h"
#include "broker/store/postgres/history/history_log.h"
#include "broker/store/postgres/history/history_trimmer.h"

namespace holler::postgres {

// History in PostgreSQL. Whatever writes takes the turn, so seq becomes visible in order.
class HistoryTables final : public store::HistoryStore {
 public:
  // `warn` may be empty.
  HistoryTables(Session& session, std::function<void(std::string_view)> warn)
      : session_(session), connection_(session.connection), log_(session, std::move(warn)) {}

  void committed() { log_.committed(); }
  void rolled_back() { log_.rolled_back(); }
  std::size_t bytes_used() { return log_.bytes_used(); }
  Seq newest_known() const { return log_.newest_known(); }
  // Returns whether there is more to do.
  bool tidy(core::Time now) { return trimmer_.tidy(now); }

  std::vector<store::KeepRule> rules() override { return log_.rules(); }
  void keep(const store::KeepRule& rule, core::Time now) override;
  void forget(std::string_view pattern, core::Time now) override;

  void append(std::span<const core::OwnedMessage* const> messages, core::Time now) override {
    log_.append(messages, {}, now);
  }
  std::uint64_t newest() override;

  std::unique_ptr<store::HistoryReader> read_after(std::string_view pattern, std::uint64_t seq,
                                                   core::Time now) override {
    return read(pattern, seq, UINT64_MAX, now);
  }
  std::unique_ptr<store::HistoryReader> read_last(std::string_view pattern, std::uint64_t count,
                                                  core::Time now) override {
    return read(pattern, 0, count, now);
  }

  store::HistoryFeed* feed() override { return &log_; }

 private:
  std::unique_ptr<store::HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                             std::uint64_t last, core::Time now);
  void rules_changed(bool narrows);

  Session& session_;
  Connection& connection_;
  HistoryLog log_;
  HistoryTrimmer trimmer_{connection_, log_};
};

}  // namespace holler::postgres
