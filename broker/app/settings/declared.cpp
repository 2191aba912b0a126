#include "broker/app/settings/declared.h"

#include <utility>

#include "broker/engine/api/work_queue.h"

namespace holler::app {

core::Refusal add_commands(const DeclaredQueue& queue, const std::string& place,
                           std::vector<Declared>& out) {
  engine::QueueSpec spec = engine::spec_of({.memory = queue.memory});
  const bool has_settings = engine::apply_change(queue.settings, spec) != engine::SettingSet();
  if (auto refusal = has_settings ? engine::check_change(queue.settings) : core::Refusal()) {
    return refusal;
  }
  for (const std::string& pattern : queue.patterns) {
    // Its check does not know the settings, so an existing queue may have others.
    engine::DeclareQueue declare = engine::declare_work_queue(
        {.name = queue.settings.name, .pattern = pattern, .memory = queue.memory});
    if (auto refusal = declare.check(nullptr)) return refusal;
    declare.spec = spec;
    out.push_back({place, std::move(declare)});
  }
  if (has_settings) out.push_back({place, queue.settings});
  return std::nullopt;
}

}  // namespace holler::app
