#pragma once

#include <cstddef>
#include <string_view>

#include "broker/store/postgres/history/history_log.h"

namespace holler::postgres {

// Writes down what the rules have dropped, and deletes it. Readers apply the rules themselves, so
// this may come late, and any broker may do it.
class HistoryTrimmer {
 public:
  HistoryTrimmer(Connection& connection, HistoryLog& log) : connection_(connection), log_(log) {}

  // Returns whether there is more to do.
  bool tidy(core::Time now);
  // Comes before a rule is made or changed, so that it brings nothing back.
  void apply_current_rules(std::string_view pattern, core::Time now);

 private:
  // The names are the first column.
  void trim(const Result& topics, core::Time now, std::size_t most_deleted);

  Connection& connection_;
  HistoryLog& log_;
};

}  // namespace holler::postgres
