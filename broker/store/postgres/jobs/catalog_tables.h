#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/store_context.h"
#include "broker/store/shared_store.h"

namespace holler::postgres {

// Reads and writes namespaces, queues, their patterns, and definitions. It keeps no state. Store,
// JobStore and SharedStore document the functions.
class CatalogTables {
 public:
  explicit CatalogTables(StoreContext& context)
      : context_(context), connection_(context.connection) {}

  std::vector<store::Namespace> namespaces();
  store::NamespaceId create_namespace(std::string_view name);

  std::vector<store::QueueRecord> queues();
  // The queue gets this id, or a new one if that is 0.
  store::QueueId create_queue(const store::QueueRecord& queue, store::QueueId id = 0);
  void update_queue(const store::QueueRecord& queue);
  void drop_queue(store::QueueId queue);
  void bind(store::QueueId queue, std::string_view pattern);
  void unbind(store::QueueId queue, std::string_view pattern);

  std::vector<store::Definition> definitions();
  void define(std::span<const store::Definition> definitions);

  std::optional<store::CatalogDiff> changes_since(std::int64_t version);

 private:
  StoreContext& context_;
  Connection& connection_;
};

}  // namespace holler::postgres
