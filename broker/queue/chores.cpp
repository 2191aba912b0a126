#include "broker/queue/chores.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace holler::queue {
namespace {

using core::Error;
using core::ErrorCode;

}  // namespace

void Chores::start(const Command& command, Queue& queue, bool redrive) {
  sweeps_.push_back({command.client, Answer{command.ticket}, queue.name, queue.id,
                     queue.vault->jobs().mark(), redrive});
}

// One a commit, in turn.
void Chores::step() {
  if (sweeps_.empty()) return;
  Sweep& sweep = sweeps_.front();
  if (step(sweep)) {
    sweeps_.splice(sweeps_.end(), sweeps_, sweeps_.begin());
    return;
  }
  events_.push_back({sweep.client, std::move(sweep.answer)});
  sweeps_.pop_front();
}

bool Chores::step(Sweep& sweep) {
  Queue* queue = catalog_.find(sweep.name);
  if (queue == nullptr || queue->id != sweep.queue) {
    sweep.answer.refusal = no_queue(sweep.name);
    return false;
  }
  JobStore& jobs = queue->vault->jobs();
  std::size_t count = 0;
  if (!sweep.redrive) {
    count = jobs.purge(queue->id, sweep.before, kJobsPerStep);
  } else {
    queue->vault->take_turn();
    const std::uint64_t max = queue->policy.max == 0 ? UINT64_MAX : queue->policy.max;
    const std::size_t room = max - std::min(max, jobs.size(queue->id));
    Queue& dead = *queue->dead_letters;
    if (room > 0) {
      count = jobs.move(dead.id, sweep.before, std::min(room, kJobsPerStep), queue->id, now_);
    } else if (jobs.counts(dead.id, now_).held < jobs.size(dead.id)) {
      sweep.answer.refusal = {ErrorCode::kQueueFull,
                              fmt::format("the queue {} is full; {} jobs were moved, and the rest "
                                          "are still in {}",
                                          queue->name, sweep.answer.count, dead.name)};
    }
    dispatcher_.note_removal(dead);
  }
  dispatcher_.note_removal(*queue);
  sweep.answer.count += count;
  return count > 0;
}

core::Refusal Chores::read_backup(const Command& command, bool from_start) {
  if (backup_ticket_ || (backup_ && backup_reader_ != command.client)) {
    return Error{ErrorCode::kLimit, "another backup is being read; try again when it is done"};
  }
  if (auto refusal = catalog_.open_disk()) return refusal;
  if (from_start) {
    backup_.reset();
  } else if (!backup_) {
    return Error{ErrorCode::kStorage, "no backup is under way; start again"};
  }
  backup_reader_ = command.client;
  backup_ticket_ = command.ticket;
  return std::nullopt;
}

void Chores::step_backup() {
  if (!backup_ticket_) return;
  Answer answer{*backup_ticket_};
  std::optional<std::string> bytes;
  try {
    if (!backup_) backup_ = disk_.store().start_backup();
    bytes = backup_->next();
  } catch (const StoreError& error) {
    if (error.kind() == StoreError::Kind::kUnknown) throw;
    answer.refusal = {ErrorCode::kStorage, error.what()};
  }
  if (bytes && bytes->empty()) return;
  if (!bytes) backup_.reset();
  answer.findings = std::make_shared<Findings>(Findings{.backup = std::move(bytes).value_or("")});
  events_.push_back({backup_reader_, std::move(answer)});
  backup_ticket_.reset();
}

void Chores::leave(core::ClientId client) {
  if (client != backup_reader_) return;
  backup_.reset();
  if (const auto ticket = std::exchange(backup_ticket_, {})) {
    events_.push_back({client, Answer{*ticket, Error{ErrorCode::kStorage, "the reader left"}}});
  }
}

void Chores::fail(const Error& error) {
  for (const Sweep& sweep : std::exchange(sweeps_, {})) {
    events_.push_back(
        {sweep.client,
         Answer{sweep.answer.ticket,
                Error{error.code, "storage failed with this partly done; try again"}}});
  }
  backup_.reset();
  if (const auto ticket = std::exchange(backup_ticket_, {})) {
    events_.push_back({backup_reader_, Answer{*ticket, error}});
  }
}

}  // namespace holler::queue
