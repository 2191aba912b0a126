#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "broker/store/postgres/history/history_log.h"

namespace holler::postgres {

// Records which messages the rules have dropped, and deletes them. Readers apply the rules
// themselves, so this may come late, and any broker may do it.
class HistoryTrimmer {
 public:
  HistoryTrimmer(Connection& connection, HistoryLog& log) : connection_(connection), log_(log) {}

  // Returns whether there is more to do.
  bool tidy(core::Time now);
  // Call it before a rule is added or changed, so that the new rule revives no dropped message.
  void apply_current_rules(store::NamespaceId namespace_id, std::string_view pattern,
                           core::Time now);

 private:
  // Each row has the name of a topic and its namespace.
  void trim(const Result& topics, core::Time now, std::size_t most_deleted);
  void trim_namespace(store::NamespaceId namespace_id, std::span<const std::string_view> topics,
                      core::Time now, std::size_t most_deleted);

  Connection& connection_;
  HistoryLog& log_;
};

}  // namespace holler::postgres
