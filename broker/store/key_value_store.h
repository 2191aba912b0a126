#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/types.h"

namespace holler::store {

// Opaque values by key, as part of a Store's transaction. Keys and values are any bytes, and may be
// empty. An entry is invisible once `now` reaches its expiry, and Store::tidy then deletes it. One
// that fails its checksum is set aside when it is read, and is absent from then on.
class KeyValueStore {
 public:
  struct Entry {
    std::string key;
    std::string value;
    std::optional<Time> expires;

    bool operator==(const Entry&) const = default;
  };
  struct Page {
    std::vector<Entry> entries;
    std::optional<std::string> next;  // The `from` of the next page. Empty after the last.
  };

  virtual ~KeyValueStore() = default;

  // Replaces the entry with the same key, and its expiry.
  virtual void put(NamespaceId namespace_id, const Entry& entry) = 0;
  virtual std::optional<Entry> get(NamespaceId namespace_id, std::string_view key, Time now) = 0;
  virtual void erase(NamespaceId namespace_id, std::string_view key) = 0;
  // The entries whose keys start with `prefix` and are not below `from`, in the order of the keys'
  // bytes. `most` counts keys and values. Expired entries may use it up, so a page may be short or
  // empty without being the last.
  virtual Page scan(NamespaceId namespace_id, std::string_view prefix, std::string_view from,
                    Amount most, Time now) = 0;
};

}  // namespace holler::store
