#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/catalog/catalog_share.h"
#include "broker/engine/catalog/history_rules.h"
#include "broker/engine/exchanges/exchanges.h"
#include "broker/engine/lane/queue.h"

namespace holler::engine {

// One namespace's part of the Catalog, which alone changes its queues and patterns.
struct NamespaceCatalog {
  NamespaceCatalog(core::Namespace& own, CatalogTotals& totals, Exchanges::Common& common);

  // By its name as it is shown, or as it was declared.
  Queue* find(std::string_view name) const;
  Refusal check_max_queues() const;

  core::Namespace& ns;
  CatalogShare share;
  std::map<std::string_view, std::unique_ptr<Queue>> queues;  // The keys are their names.
  std::size_t dead_letter_queue_count = 0;
  core::TopicMap patterns;  // Its subscribers are the queues.
  Exchanges exchanges;
  HistoryRules rules;
};

}  // namespace holler::engine
