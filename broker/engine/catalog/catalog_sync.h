#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Makes the durable part of the catalog match the durable store: when that is opened, after a
// rollback, and when other brokers have changed it. Only the durable lane uses it.
class CatalogSync {
 public:
  using Warn = std::function<void(std::string_view)>;

  CatalogSync(Catalog& catalog, Lane& disk, const Warn& warn)
      : catalog_(catalog), disk_(disk), warn_(warn) {}

  // Opens the store, if need be, and takes in what it has.
  Refusal open();
  // `why` is for the consumers of queues that turn out to be gone.
  void read(const ConsumerEnded& why = {});

  // Before something is removed from a shared store. If the commit fails, the store cannot be read
  // until it is back, and publishes that may be due there must be refused meanwhile.
  void save();
  void committed() { saved_.reset(); }
  void roll_back();

 private:
  struct Snapshot {
    std::vector<QueueRecord> queues;
    std::vector<Definition> definitions;
    std::vector<KeepRule> rules;
  };

  void apply(const Snapshot& snapshot, const ConsumerEnded& why);
  // Forgets what was known of the jobs of each durable queue, and wakes those that need attention.
  void wake_queues();
  void drop_namesake(const std::string& name);

  Catalog& catalog_;
  Lane& disk_;
  const Warn& warn_;
  std::optional<Snapshot> saved_;
};

}  // namespace holler::engine
