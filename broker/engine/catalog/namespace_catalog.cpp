#include "broker/engine/catalog/namespace_catalog.h"

#include <fmt/format.h>
#include <functional>

#include "broker/core/text/text.h"
#include "broker/engine/api/names.h"

namespace holler::engine {

NamespaceCatalog::NamespaceCatalog(core::Namespace& own, CatalogTotals& totals,
                                   Exchanges::Common& common)
    : ns(own),
      share(own, totals),
      exchanges(own.index, common, share, std::bind_front(&NamespaceCatalog::find, this)),
      rules(own.index, common.durable_lane, share) {
  ns.queues = 0;
  ns.jobs_held = 0;
}

Queue* NamespaceCatalog::find(std::string_view name) const {
  auto found = queues.find(name);
  if (found == queues.end()) found = queues.find(shown_name(name));
  if (found == queues.end()) found = queues.find(former_shown_name(name));
  return found == queues.end() ? nullptr : found->second.get();
}

Refusal NamespaceCatalog::check_max_queues() const {
  const std::size_t most = ns.max_queues;
  if (most == 0 || queues.size() - dead_letter_queue_count < most) return std::nullopt;
  ns.report_cap_reached("max_queues");
  return Error{ErrorCode::kLimit, fmt::format("the namespace {} has reached its max_queues of {}",
                                              core::quote(ns.name), most)};
}

}  // namespace holler::engine
