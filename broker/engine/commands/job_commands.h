#pragma once

#include <optional>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/dispatch/workers.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// Runs the commands that show, retry and delete single jobs. Each lane has one, which is given only
// that lane's queues.
class JobCommands {
 public:
  JobCommands(Lane& lane, Catalog& catalog, Workers& workers, Settler& settler)
      : lane_(lane), catalog_(catalog), workers_(workers), settler_(settler) {}

  Obstacle run(const ListJobs& command, Task& task, Answer& answer);
  Obstacle run(const ManageJob& command, Task& task, Answer& answer);

 private:
  struct Found {
    Queue& queue;
    Job job;
  };

  // Looks in the queue, and then among its dead letters.
  std::optional<Found> find(Queue& queue, std::uint64_t id) const;
  Refusal read_page(const ListJobs& command, Queue& named, JobPage& page) const;
  JobInfo describe(const Queue& queue, Job job) const;
  Refusal check_room_for_one(const Queue& queue) const;

  Lane& lane_;
  Catalog& catalog_;
  Workers& workers_;
  Settler& settler_;
};

}  // namespace holler::engine
