#include "broker/store/sqlite/jobs/publish_ids.h"

#include <utility>

#include <cstdint>

namespace holler::sqlite {
namespace {

constexpr std::int64_t kIdsPerTidy = 1000;

// Each id is in a row of its own, and in its batch.
std::int64_t id_bytes(const PackedRow& ids) {
  return 2 * std::ssize(ids.records) + ids.count() * kRowBytes / 2;
}

}  // namespace

std::string PublishIds::insert_sql(std::size_t rows) {
  std::string sql = "INSERT OR REPLACE INTO publish_ids (namespace, until, id) VALUES (?1, ?2, ?)";
  for (std::size_t row = 1; row < rows; ++row) sql += ", (?1, ?2, ?)";
  return sql;
}

bool PublishIds::contains(store::NamespaceId namespace_id, std::string_view id, core::Time now) {
  if (gap_ && gap_->contains(namespace_id, id)) return false;
  insert_pending();
  Rows rows = first_from_.query(namespace_id, id);
  const bool has_next = rows.next();
  if (has_next && rows.bytes(0) == id) return rows.time(1) > now;
  if (!gap_) gap_.emplace();
  gap_->namespace_id = namespace_id;
  gap_->low = id;
  if (has_next) {
    gap_->high = rows.bytes(0);
  } else {
    gap_->high.reset();
  }
  return false;
}

void PublishIds::add(store::NamespaceId namespace_id, std::string_view id, core::Time until) {
  if (namespace_id != batch_namespace_ || until != batch_until_ || !batch_.has_room(id.size())) {
    save_batch();
  }
  batch_namespace_ = namespace_id;
  batch_until_ = until;
  batch_.add(id);
  sizes_.add(namespace_id, id_bytes({.records = id}));
  ++pending_;
  if (gap_ && gap_->contains(namespace_id, id)) gap_->low = id;
}

void PublishIds::insert_pending() {
  const PackedRow ids = batch_.row();
  const auto insert = [&]<std::size_t... kAt>(Statement& statement, std::index_sequence<kAt...>) {
    statement.run(batch_namespace_, batch_until_,
                  ids.at(ids.count() - pending_ + std::int64_t{kAt})...);
    pending_ -= std::int64_t{sizeof...(kAt)};
  };
  while (pending_ >= std::int64_t{kIdsPerInsert}) {
    insert(insert_many_, std::make_index_sequence<kIdsPerInsert>());
  }
  while (pending_ > 0) insert(insert_one_, std::make_index_sequence<1>());
}

void PublishIds::discard_batch() {
  batch_.clear();
  pending_ = 0;
  gap_.reset();
}

void PublishIds::save_batch() {
  if (batch_.empty()) return;
  insert_pending();
  insert_batch_.run(batch_until_, batch_namespace_, batch_.row().starts, batch_.row().records);
  batch_.clear();
}

std::int64_t PublishIds::measure(store::NamespaceId namespace_id) {
  save_batch();
  std::int64_t bytes = 0;
  for (Rows rows = batches_in_.query(namespace_id); rows.next();) {
    bytes += id_bytes({rows.bytes(0), rows.bytes(1)});
  }
  return bytes;
}

bool PublishIds::tidy(core::Time now) {
  save_batch();
  for (std::int64_t visited = 0; visited < kIdsPerTidy;) {
    std::int64_t batch = 0;
    {
      Rows rows = expired_batch_.query(now);
      if (!rows.next()) return false;
      batch = rows.number(0);
      const PackedRow ids{rows.bytes(2), rows.bytes(3)};
      sizes_.add(rows.number(1), -id_bytes(ids));
      // An id that has been remembered again is in a later batch too, and stays.
      for (std::int64_t index = 0; index < ids.count(); ++index, ++visited) {
        erase_if_expired_.run(rows.number(1), ids.at(index), now);
      }
    }
    erase_batch_.run(batch);
  }
  return true;
}

}  // namespace holler::sqlite
