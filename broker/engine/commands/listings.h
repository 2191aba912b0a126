#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Answers ListQueues. One that may be stale is called a scrape, because /metrics sends it. A scrape
// is answered by the durable lane or, if that takes too long, by the memory lane with the counts of
// the last commit. If both answer, the shard ignores the second.
class Listings {
 public:
  // Only the figures of each summary are filled in.
  using Figures = std::unordered_map<QueueId, QueueSummary>;

  Listings(Catalog& catalog, Lane& memory, Lane& durable_lane)
      : catalog_(catalog), memory_(memory), durable_lane_(durable_lane) {}

  Obstacle run(const Submission& from, Lane& current, Answer& answer);

  // Those that a ListQueues is about.
  std::vector<Queue*> queues_for(const Submission& from);

  // For the queues in memory whose home is this broker.
  Figures count_own_in_memory();
  // A remote queue is listed only if its home has given its figures. A scrape lists none, so that
  // the metrics of all brokers add up.
  void set_remote_counts(BrokerId home, Figures figures);
  // Each broker counts its own part of the traffic of a queue in a shared store.
  using TrafficByQueue = std::unordered_map<QueueId, Traffic>;
  TrafficByQueue own_durable_traffic() const;
  void set_durable_traffic(BrokerId peer, TrafficByQueue traffic);

  // A scrape keeps no order with its client's other commands, so that those do not wait for the
  // disk either.
  void add_scrape(Submission from);
  // For the durable lane. They are removed only when its group ends, as the commit may be slow.
  bool has_new_scrapes() const { return has_new_scrapes_; }
  void answer_scrapes();
  void remove_answered_scrapes();
  // For the memory lane.
  void answer_overdue_scrapes();
  Time next_run() const;
  void restart_timers();

 private:
  struct Scrape {
    Submission from;
    std::optional<Time> deadline;  // Set in the memory lane's next group.
    bool is_answered = false;      // In the durable lane's current group.
  };
  struct StoreCounts {
    std::optional<BufferedStore::AllCounts> durable;  // Empty if they are not known.
    std::optional<BufferedStore::AllCounts> in_memory;
    bool lists_remote_queues = false;
    std::unordered_map<QueueId, std::size_t> other_consumers;  // Of durable queues.
  };

  StoreCounts read_counts(const Lane& current);
  std::shared_ptr<Results> list(const Submission& from, const StoreCounts& counts, Lane& current);
  // Null if its home has not given them.
  const QueueSummary* figures_of_remote(const Queue& queue) const;
  Traffic traffic_of(const Queue& queue) const;
  void send_answer(const Scrape& scrape, const StoreCounts& counts, Lane& current);

  Catalog& catalog_;
  Lane& memory_;
  Lane& durable_lane_;
  std::map<BrokerId, Figures> remote_counts_;
  std::map<BrokerId, TrafficByQueue> durable_traffic_;
  std::vector<Scrape> scrapes_;
  bool has_new_scrapes_ = false;
};

}  // namespace holler::engine
