#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/store/key_value_store.h"
#include "broker/store/postgres/jobs/queue_counts.h"
#include "broker/store/postgres/store_context.h"

namespace holler::postgres {

// A KeyValueStore in one table. Changes are buffered, and written in batches under the exclusive
// lock, because two brokers that wrote the same keys in different orders would deadlock.
//
// An index entry is limited to about 2,700 bytes, so a key is split into a `head`, which is
// indexed, and a `tail`, of which only a digest is. `expires` is 0 for an entry that never does.
class KeyValueTable final : public store::KeyValueStore {
 public:
  static constexpr std::string_view kRetained = "retained";
  static constexpr std::string_view kSessions = "client_sessions";

  // `table` is one of those two.
  KeyValueTable(std::string_view table, StoreContext& context, QueueCounts& counts)
      : table_(table), context_(context), connection_(context.connection), counts_(counts) {}

  void put(store::NamespaceId namespace_id, const Entry& entry) override;
  std::optional<Entry> get(store::NamespaceId namespace_id, std::string_view key,
                           core::Time now) override;
  void erase(store::NamespaceId namespace_id, std::string_view key) override;
  Page scan(store::NamespaceId namespace_id, std::string_view prefix, std::string_view from,
            store::Amount most, core::Time now) override;

  // Deletes some expired entries, and returns whether there may be more.
  bool tidy(core::Time now);
  // Writes the buffered changes. Call it before the commit.
  void flush();
  void discard_buffered();
  // QueueCounts::bytes_used() does not include these yet.
  std::size_t buffered_bytes() const { return buffered_bytes_; }

 private:
  struct Change {
    std::string record;  // Empty to erase the entry.
    std::optional<core::Time> expires;
  };

  void buffer(store::NamespaceId namespace_id, std::string_view key, Change change);
  // The entry in a row of key, record and expiry, unless it has expired or is damaged.
  std::optional<Entry> entry_in(store::NamespaceId namespace_id, const Row& row, core::Time now);

  const std::string_view table_;
  StoreContext& context_;
  Connection& connection_;
  QueueCounts& counts_;
  std::map<std::pair<store::NamespaceId, std::string>, Change> buffered_;
  std::size_t buffered_bytes_ = 0;
};

}  // namespace holler::postgres
