#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/types.h"

namespace holler::store {

struct KeepRule {
  std::string pattern;
  std::uint64_t count = 1000;  // For each topic.
  Duration age{0};             // 0 is no limit.
  NamespaceId namespace_id = kDefaultNamespace;

  bool operator==(const KeepRule&) const = default;
};

struct KeptMessage {
  std::uint64_t seq = 0;
  OwnedMessage content;
  Time stored_at;  // Only a HistoryReader sets it.

  core::Message message() const {
    core::Message message = content.view();
    message.seq = seq;
    return message;
  }
};

// Reads what a pattern matches in the order of seq, messages appended meanwhile included. It lasts
// across commits, must not outlive its store, and its memory does not grow with the history.
class HistoryReader {
 public:
  struct Chunk {
    std::vector<KeptMessage> messages;
    bool gap = false;        // Something that it was to read next has been trimmed, or is damaged.
    bool caught_up = false;  // Nothing is left after these.
  };

  virtual ~HistoryReader() = default;

  // Takes some milliseconds, so a chunk may be empty without being the last.
  virtual Chunk next(Amount most, Time now) = 0;
};

class HistoryFeed;

// The recent messages of topics. A message stays while any rule that matches its topic wants it;
// after that no reader sees it, whenever its space is freed. All namespaces share one sequence of
// numbers, `seq`.
class HistoryStore {
 public:
  virtual ~HistoryStore() = default;

  // Of all namespaces.
  virtual std::vector<KeepRule> rules() = 0;
  // Replaces a rule with the same pattern and namespace.
  virtual void keep(const KeepRule& rule, Time now) = 0;
  virtual void forget(std::string_view pattern, Time now,
                      NamespaceId namespace_id = kDefaultNamespace) = 0;

  // Some rule must match each topic. The messages are numbered from newest() + 1.
  virtual void append(std::span<const OwnedMessage* const> messages, Time now,
                      NamespaceId namespace_id = kDefaultNamespace) = 0;
  // Whether the topic has as many messages as its rules want, so that one more drops the oldest.
  // A shared store that is asked about very many topics in one transaction says no for the rest.
  virtual bool is_at_count(std::string_view topic, NamespaceId namespace_id) = 0;
  // The last seq given, or 0. It never falls, whatever is trimmed.
  virtual std::uint64_t newest() = 0;

  // Null if a message after `seq` that the pattern matches is gone, unless `seq` is 0.
  std::unique_ptr<HistoryReader> read_after(std::string_view pattern, std::uint64_t seq, Time now,
                                            NamespaceId namespace_id = kDefaultNamespace) {
    return read(pattern, seq, UINT64_MAX, now, namespace_id);
  }
  // Starts with the last `count` of each topic, which may be 0.
  std::unique_ptr<HistoryReader> read_last(std::string_view pattern, std::uint64_t count, Time now,
                                           NamespaceId namespace_id = kDefaultNamespace) {
    return read(pattern, 0, count, now, namespace_id);
  }

  // Null unless brokers share the store.
  virtual HistoryFeed* feed() { return nullptr; }

 private:
  virtual std::unique_ptr<HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                              std::uint64_t last, Time now,
                                              NamespaceId namespace_id) = 0;
};

}  // namespace holler::store
