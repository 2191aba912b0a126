#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/history_store.h"
#include "broker/store/job_store.h"
#include "broker/store/key_value_store.h"

namespace holler::store {

// Takes all that a store holds, one item at a time, in the order of these functions.
class ExportTarget {
 public:
  struct StoredJob {
    QueueId queue = 0;
    Job job;  // Its id and state mean nothing here.
    // Jobs that have the same number here, other than 0, share one stored message. Each comes with
    // the content all the same. The number is the lasting id of a job that has or had the message.
    std::int64_t shared_message = 0;
  };
  // A topic's messages have the ordinals 1, 2, 3 and so on, and the oldest are dropped first.
  struct Topic {
    std::string_view name;
    std::int64_t added = 0;
    std::int64_t dropped = 0;
    std::int64_t first_seq = 0;
    std::int64_t last_seq = 0;
    std::int64_t dropped_seq = 0;  // Of the newest that was dropped.
    Time dropped_at;
    NamespaceId namespace_id = kDefaultNamespace;
  };
  struct Message {
    std::int64_t seq = 0;
    std::string_view topic;
    std::int64_t ordinal = 0;
    Time time;
    std::optional<OwnedMessage> content;  // Empty if it is damaged.
    NamespaceId namespace_id = kDefaultNamespace;
  };

  virtual ~ExportTarget() = default;

  // All but the default one.
  virtual void add_namespace(const Namespace& added) = 0;
  virtual void add_queue(const QueueRecord& queue) = 0;
  virtual void add_definition(const Definition& definition) = 0;
  // The jobs of a queue come in the order in which they joined it.
  virtual void add_job(const StoredJob& job) = 0;
  // Every lasting id that the store has ever given is below this.
  virtual void set_next_lasting_id(LastingId next) = 0;
  virtual void add_publish_id(NamespaceId namespace_id, std::string_view id, Time until) = 0;
  virtual void add_retained(NamespaceId namespace_id, const KeyValueStore::Entry& entry) = 0;
  virtual void add_session(NamespaceId namespace_id, const KeyValueStore::Entry& entry) = 0;

  virtual void add_rule(const KeepRule& rule) = 0;
  virtual void add_topic(const Topic& topic) = 0;
  virtual void add_message(const Message& message) = 0;
  // The last seq of the erased topics in one erased_topic_bucket().
  virtual void add_erased(NamespaceId namespace_id, std::int64_t bucket, std::int64_t last_seq) = 0;
  // A jump of seq. `has_lost` says that messages are known to be missing there.
  virtual void add_skip(std::int64_t from, std::int64_t to, bool has_lost) = 0;
  virtual void set_newest(std::int64_t seq) = 0;

  // This one may come at any time.
  virtual void add_damaged(std::string_view origin, std::string_view record) = 0;
};

}  // namespace holler::store
