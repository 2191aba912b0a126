#include "broker/store/sqlite/jobs/publish_ids.h"

#include <cstdint>

namespace holler::sqlite {
namespace {

constexpr std::int64_t kIdsPerTidy = 1000;

}  // namespace

void PublishIds::add(store::NamespaceId namespace_id, std::string_view id, core::Time until) {
  if (namespace_id != batch_namespace_ || until != batch_until_ || !batch_.has_room(id.size())) {
    save_batch();
  }
  batch_namespace_ = namespace_id;
  batch_until_ = until;
  batch_.add(id);
  insert_.run(namespace_id, id, until);
}

void PublishIds::save_batch() {
  if (batch_.empty()) return;
  insert_batch_.run(batch_until_, batch_namespace_, batch_.row().starts, batch_.row().records);
  batch_.clear();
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
