#include "broker/store/sqlite/jobs/catalog.h"

#include <algorithm>
#include <cstdint>

#include "broker/core/text/text.h"
#include "broker/store/record.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

// Binds the columns that update() may change, and then `more`.
void write_queue(Statement& statement, const store::QueueRecord& queue, const auto&... more) {
  const store::Policy& policy = queue.policy;
  statement.run(queue.settings, policy.attempts, policy.backoff, policy.deadline, policy.max,
                policy.ttl, queue.dead_letters, policy.weighed, more...);
}

std::uint64_t definition_seed(store::NamespaceId namespace_id, std::string_view key) {
  return store::checksum(key, static_cast<std::uint64_t>(namespace_id));
}

}  // namespace

std::vector<store::QueueRecord> Catalog::records() {
  std::vector<store::QueueRecord> records;
  for (Rows rows = records_.query(); rows.next();) {
    records.push_back({.id = rows.number(0),
                       .name = std::string(rows.bytes(1)),
                       .policy = {.attempts = static_cast<std::uint32_t>(rows.number(2)),
                                  .backoff = rows.duration(3),
                                  .deadline = rows.duration(4),
                                  .max = static_cast<std::uint64_t>(rows.number(5)),
                                  .ttl = rows.duration(6),
                                  .weighed = rows.number(7) != 0},
                       .dead_letters = rows.number(8),
                       .settings = std::string(rows.bytes(9)),
                       .namespace_id = rows.number(10)});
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

std::string Catalog::name(store::QueueId queue) {
  Rows rows = name_.query(queue);
  return std::string(rows.next() ? rows.bytes(0) : "");
}

store::QueueId Catalog::create(const store::QueueRecord& queue) {
  write_queue(create_, queue, queue.namespace_id, queue.name);
  const store::QueueId id = database_.last_rowid();
  set_checksum_.run(id);
  return id;
}

void Catalog::update(const store::QueueRecord& queue) {
  write_queue(update_, queue, queue.id);
  set_checksum_.run(queue.id);
}

void Catalog::drop(store::QueueId queue) {
  unbind_all_.run(queue);
  drop_.run(queue);
  set_checksum_.run(queue);
}

std::vector<store::Definition> Catalog::definitions() {
  std::vector<store::Definition> all;
  for (Rows rows = definitions_.query(); rows.next();) {
    const std::string_view key = rows.bytes(0);
    const auto value = store::unseal(rows.bytes(1), definition_seed(rows.number(2), key));
    if (!value) {
      throw store::StoreError(
          store::StoreError::Kind::kUnknown,
          "the store has a damaged exchange, binding or queue under the key " + core::quote(key));
    }
    all.push_back({std::string(key), std::string(*value), rows.number(2)});
  }
  return all;
}

void Catalog::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value, namespace_id] : definitions) {
    std::string record = value;
    store::seal(record, definition_seed(namespace_id, key));
    value.empty() ? undefine_.run(namespace_id, key) : define_.run(namespace_id, key, record);
  }
}

}  // namespace holler::sqlite
