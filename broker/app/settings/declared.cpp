#include "broker/app/settings/declared.h"

#include <utility>

#include "broker/engine/api/work_queue.h"

namespace holler::app {
namespace {

// Its settings may be anything, since they are changed next.
engine::DeclareQueue::Check check_of_lifetime(engine::Lifetime wanted) {
  return [wanted](const engine::ExistingQueue* existing) -> core::Refusal {
    if (existing == nullptr || existing->spec.lifetime() == wanted) return std::nullopt;
    const bool is_durable = existing->spec.lifetime() == engine::Lifetime::kDurable;
    return core::Error{core::ErrorCode::kConflict, "the queue " + std::string(existing->name) +
                                                       " exists with its jobs " +
                                                       (is_durable ? "on disk" : "in memory") +
                                                       ", which cannot be changed; drop it first"};
  };
}

}  // namespace

void Declared::list_additions(core::NamespaceIndex ns, engine::AwaitedDeclarations::Names& patterns,
                              engine::AwaitedDeclarations::Names& queues) const {
  for (const engine::Command& step : steps) {
    if (const auto* queue = std::get_if<engine::DeclareQueue>(&step)) {
      patterns.emplace_back(ns, *queue->pattern);
      queues.emplace_back(ns, queue->name);
    }
    if (const auto* keep = std::get_if<engine::Keep>(&step))
      patterns.emplace_back(ns, keep->pattern);
  }
}

core::Refusal add_steps(const DeclaredQueue& queue, Declared& out) {
  engine::QueueSpec spec = engine::spec_of({.memory = queue.memory});
  const bool has_settings = engine::apply_change(queue.settings, spec) != engine::SettingSet();
  if (auto refusal = has_settings ? engine::check_change(queue.settings) : core::Refusal()) {
    return refusal;
  }
  const std::string& name = queue.settings.name;
  for (const std::string& pattern : queue.patterns) {
    if (auto refusal = engine::declare_work_queue({name, pattern}).check(nullptr)) return refusal;
    out.steps.emplace_back(engine::DeclareQueue{.name = name,
                                                .spec = spec,
                                                .pattern = pattern,
                                                .check = check_of_lifetime(spec.lifetime())});
  }
  if (has_settings) out.steps.emplace_back(queue.settings);
  return std::nullopt;
}

}  // namespace holler::app
