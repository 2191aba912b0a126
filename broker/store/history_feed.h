#pragma once

#include <span>
#include <string>
#include <vector>

#include "broker/store/history_store.h"

namespace holler::store {

// The history of a store that brokers share, as one stream that each of them follows. A message
// stays in it for a while even if no rule wants it.
class HistoryFeed {
 public:
  struct Entry {
    KeptMessage message;
    std::string note;
    bool is_own = false;  // This broker appended it.
    NamespaceId namespace_id = kDefaultNamespace;
  };
  struct Batch {
    std::vector<Entry> entries;
    bool gap = false;  // Some before or among these were trimmed, or are damaged.
    bool caught_up = false;
  };

  virtual ~HistoryFeed() = default;

  // As HistoryStore::append, with a note for each message, which only follow() returns. No rule
  // need match.
  virtual void append(std::span<const OwnedMessage* const> messages,
                      std::span<const std::string> notes, Time now,
                      NamespaceId namespace_id = kDefaultNamespace) = 0;

  // The next messages, this transaction's included, from where the store was when it was opened. A
  // rollback takes the position back. From the first call on, readers see the history as it was at
  // that position, so one that has caught up has had exactly what this has returned.
  virtual Batch follow(Amount most) = 0;
};

}  // namespace holler::store
