#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// Takes the schema `holler` from one version to the next, inside the upgrade's transaction.
struct SchemaStep {
  // What the schema has after the step. A restore creates indexes, triggers and foreign keys last,
  // so a lower count shows that it has not finished.
  struct ObjectCounts {
    std::int64_t relations = 0;  // Tables, indexes and sequences.
    std::int64_t triggers = 0;   // Triggers and foreign keys.
  };

  std::vector<std::string_view> scripts;
  ObjectCounts objects;
  // Runs after the scripts, for a conversion that SQL cannot do. It may be empty. If it can take
  // long, it should call `report_progress` often.
  std::function<void(Connection&, const std::function<void()>& report_progress)> convert;
};

std::vector<SchemaStep> steps_to_v3();
SchemaStep step_to_v4();
SchemaStep step_to_v5();
SchemaStep step_to_v6();
SchemaStep step_to_v7();

// All steps. The one at index N leads from version N to N + 1.
inline std::vector<SchemaStep> schema_steps() {
  std::vector<SchemaStep> steps = steps_to_v3();
  steps.push_back(step_to_v4());
  steps.push_back(step_to_v5());
  steps.push_back(step_to_v6());
  steps.push_back(step_to_v7());
  return steps;
}

}  // namespace holler::postgres
