#pragma once

#include <cstdint>

#include "broker/engine/catalog/declarations.h"
#include "broker/engine/publish/dead_letter_router.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// Runs the commands that name one queue. Each lane has one, which is given only that lane's queues.
class QueueCommands {
 public:
  struct Parts {
    Lane& lane;
    const Lane& durable_lane;
    Catalog& catalog;
    Declarations& declarations;
    Workers& workers;
    Dispatcher& dispatcher;
    DeadLetters& dead_letters;
    DeadLetterRouter& dead_letter_router;
  };

  explicit QueueCommands(const Parts& parts) : parts_(parts) {}

  Obstacle run(const DeclareQueue& command, Task& task, Answer& answer);
  Obstacle run(const ChangeQueue& command, Task& task, Answer& answer);
  Obstacle run(const Unbind& command, Task& task, Answer& answer);
  Obstacle run(const DeleteQueue& command, Task& task, Answer& answer);
  Obstacle run(const Purge& command, Task& task, Answer& answer);
  Obstacle run(const Redrive& command, Task& task, Answer& answer);
  Obstacle run(const Peek& command, Task& task, Answer& answer);
  Obstacle run(const Consume& command, Task& task, Answer& answer);
  Obstacle run(const Cancel& command, Task& task, Answer& answer);
  Obstacle run(const Get& command, Task& task, Answer& answer);

 private:
  // The jobs that wait, once the commands before this one have had their effect.
  std::uint64_t count_waiting(Queue& queue);
  // For a command that takes a step in each group. Refuses if its queue has been replaced since the
  // first.
  Refusal begin_step(Queue& queue, Progress& progress);
  Obstacle end_step(Queue& source, std::size_t count, Progress& progress);

  const Parts parts_;
};

}  // namespace holler::engine
