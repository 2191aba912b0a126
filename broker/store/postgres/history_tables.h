#pragma once

#include <string_view>

#include "broker/store/history_store.h"
#include "broker/store/postgres/history_log.h"
#include "broker/store/postgres/history_trimmer.h"

namespace holler::postgres {

// History in PostgreSQL. Whatever writes takes the turn, so seq becomes visible in order.
class HistoryTables final : public store::HistoryStore {
 public:
  // A topic's messages have the ordinals 1, 2, 3 and so on, and freed <= dropped <= added. `trim`
  // rises with each drop in any topic. Before `due`, a topic leaves nothing to tidy, unless its
  // name is `sweep` or later: those have not been looked at since a rule was narrowed.
  static constexpr std::string_view kSchema = R"(
CREATE TABLE history (
  seq bigint PRIMARY KEY, ordinal bigint NOT NULL, time bigint NOT NULL, origin bigint NOT NULL,
  topic bytea NOT NULL, note bytea NOT NULL, record bytea NOT NULL);
CREATE INDEX history_by_topic ON history (topic, seq);
CREATE INDEX history_by_ordinal ON history (topic, ordinal);
CREATE TABLE history_topics (
  name bytea PRIMARY KEY, added bigint NOT NULL, first_seq bigint NOT NULL, last_seq bigint NOT NULL,
  dropped bigint NOT NULL DEFAULT 0, dropped_seq bigint NOT NULL DEFAULT 0,
  dropped_time bigint NOT NULL DEFAULT 0, dropped_at bigint NOT NULL DEFAULT 0,
  freed bigint NOT NULL DEFAULT 0, trim bigint NOT NULL DEFAULT 0, due bigint)
  WITH (fillfactor = 70);
CREATE INDEX history_topics_by_trim ON history_topics (trim);
CREATE INDEX history_topics_due ON history_topics (due);
CREATE SEQUENCE history_trims;
CREATE FUNCTION history_added(t history_topics, up_to bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$ BEGIN
  IF t.last_seq <= up_to THEN RETURN t.added; END IF;
  RETURN coalesce((
    SELECT ordinal - 1 FROM history WHERE (topic, seq) > (t.name, up_to) AND topic <= t.name
    ORDER BY topic, seq LIMIT 1), t.added);
END $$;
CREATE TABLE history_rules (pattern bytea PRIMARY KEY, count bigint NOT NULL, age bigint NOT NULL);
CREATE TABLE history_erased (bucket bigint PRIMARY KEY, last_seq bigint NOT NULL);
CREATE TABLE history_skips (landed bigint PRIMARY KEY, left_at bigint NOT NULL);
CREATE TABLE history_state (
  newest bigint NOT NULL, bytes bigint NOT NULL, rules_version bigint NOT NULL, sweep bytea);
INSERT INTO history_state VALUES (0, 0, 0, NULL);
)";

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
  void note_change(bool narrows);

  Session& session_;
  Connection& connection_;
  HistoryLog log_;
  HistoryTrimmer trimmer_{connection_, log_};
};

}  // namespace holler::postgres
