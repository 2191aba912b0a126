#include "broker/store/sqlite/jobs/catalog_tables.h"

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/store/record.h"
#include "broker/store/store.h"

namespace holler::sqlite {

std::string_view unseal_definition(store::NamespaceId namespace_id, std::string_view key,
                                   std::string_view record) {
  if (const auto value = store::unseal(record, store::key_seed(namespace_id, key))) return *value;
  throw store::StoreError(
      store::StoreError::Kind::kUnknown,
      "the store has a damaged exchange, binding or queue under the key " + core::quote(key));
}

std::vector<store::QueueRecord> CatalogTables::records() {
  std::vector<store::QueueRecord> records;
  for (Rows rows = records_.query(); rows.next();) {
    records.push_back({.id = rows.number(0),
                       .name = std::string(rows.bytes(1)),
                       .dead_letters = rows.number(2),
                       .settings = std::string(rows.bytes(3)),
                       .counts_bytes = rows.number(4) != 0,
                       .namespace_id = rows.number(5)});
  }
  for (Rows rows = patterns_.query(); rows.next();) {
    const auto record =
        std::ranges::lower_bound(records, rows.number(0), {}, &store::QueueRecord::id);
    if (record != records.end() && record->id == rows.number(0)) {
      record->patterns.emplace_back(rows.bytes(1));
    }
  }
  return records;
}

std::string CatalogTables::name(store::QueueId queue) {
  Rows rows = name_.query(queue);
  return std::string(rows.next() ? rows.bytes(0) : "");
}

store::QueueId CatalogTables::create(const store::QueueRecord& queue) {
  create_.run(queue.dead_letters, queue.settings, queue.counts_bytes, queue.namespace_id,
              queue.name);
  const store::QueueId id = database_.last_rowid();
  set_checksum_.run(id);
  return id;
}

void CatalogTables::update(const store::QueueRecord& queue) {
  update_.run(queue.dead_letters, queue.settings, queue.counts_bytes, queue.id);
  set_checksum_.run(queue.id);
}

void CatalogTables::drop(store::QueueId queue) {
  unbind_all_.run(queue);
  drop_.run(queue);
  set_checksum_.run(queue);
}

std::vector<store::Definition> CatalogTables::definitions() {
  std::vector<store::Definition> all;
  for (Rows rows = definitions_.query(); rows.next();) {
    const std::string_view key = rows.bytes(0);
    const std::string_view value = unseal_definition(rows.number(2), key, rows.bytes(1));
    all.push_back({std::string(key), std::string(value), rows.number(2)});
  }
  return all;
}

void CatalogTables::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value, namespace_id] : definitions) {
    std::string record = value;
    store::seal(record, store::key_seed(namespace_id, key));
    value.empty() ? undefine_.run(namespace_id, key) : define_.run(namespace_id, key, record);
  }
}

}  // namespace holler::sqlite
