#include "broker/engine/commands/job_commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/engine/catalog/access.h"

namespace holler::engine {
namespace {

// Payloads are read whole, although only their beginnings are shown.
constexpr Amount kDefaultPage{20, 8 * core::kMiB};
// Of a page as it is sent, not counting its last job.
constexpr std::size_t kMaxPageBytes = 256 * core::kKiB;

// A listing goes through these in turn. Each has the place of its JobStatus.
constexpr std::array kListedStates{JobState::kHeld, JobState::kReady, JobState::kBehindKey,
                                   JobState::kDelayed};

// Where a listing goes on. Clients get it as text.
struct Position {
  std::string text() const {
    if (!cursor) return std::to_string(state);
    return fmt::format("{}.{}.{}", state, cursor->rank, cursor->position);
  }

  static std::optional<Position> parse(std::string_view text) {
    const auto take_number = [&] { return core::parse_number(core::take_until(text, '.')); };
    const auto state = take_number();
    if (!state || *state >= kListedStates.size()) return std::nullopt;
    if (text.empty()) return Position{*state};
    const auto rank = take_number();
    const auto position = take_number();
    if (!rank || !position || !text.empty() || std::max(*rank, *position) > INT64_MAX / 2) {
      return std::nullopt;
    }
    return Position{*state,
                    {{static_cast<std::int64_t>(*rank), static_cast<std::int64_t>(*position)}}};
  }

  std::size_t state = 0;  // In kListedStates.
  std::optional<store::JobStore::Cursor> cursor;
};

JobStatus status_of(const Queue& queue, JobState state) {
  if (state != JobState::kHeld && queue.spec().is_dead_letter_queue()) return JobStatus::kDead;
  return static_cast<JobStatus>(std::ranges::find(kListedStates, state) - kListedStates.begin());
}

std::size_t listed_size(const JobInfo& job) {
  return sizeof job + job.queue.size() + job.key.size() + job.last_error.size() +
         job.message.size();
}

// It ends with a whole character, so that a payload of text is still text.
void shorten_payload(std::string& payload) {
  if (payload.size() <= kListedPayloadSize) return;
  std::size_t size = kListedPayloadSize;
  while (size > kListedPayloadSize - 3 && (payload[size] & 0xC0) == 0x80) --size;
  payload.resize(size);
  payload.shrink_to_fit();
}

Error no_such_job(const Queue& queue, std::uint64_t id) {
  return {ErrorCode::kNoJob,
          fmt::format("the queue {} has no job {}; it may be done", queue.name, id)};
}

}  // namespace

Obstacle JobCommands::run(const ListJobs& command, Task& task, Answer& answer) {
  Queue* queue = catalog_.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kInspect, task.submission))
    return {refusal};
  // As for a Peek, an empty queue is answered even while large answers must wait.
  if (!lane_.output.ask(OutputBudget::Use::kAnswers) &&
      (!lane_.output.has_reserve() || lane_.store.size(queue->id).count > 0)) {
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  }
  auto results = std::make_shared<Results>();
  JobPage& page = results->page;
  if (!command.only_job) {
    if (auto refusal = read_page(command, *queue, page)) return {std::move(refusal)};
  } else if (auto found = find(*queue, *command.only_job)) {
    page.jobs.push_back(describe(found->queue, std::move(found->job)));
  } else {
    return {no_such_job(*queue, *command.only_job)};
  }
  page.counts = lane_.store.counts(queue->id);
  workers_.name_holders(queue->ns(), page.jobs);
  for (const JobInfo& job : page.jobs) lane_.output.take(listed_size(job));
  answer.results = std::move(results);
  return {};
}

Refusal JobCommands::read_page(const ListJobs& command, Queue& named, JobPage& page) const {
  const std::optional<JobStatus> status = job_status_named(command.state);
  Queue* queue = &named;
  std::size_t first_state = 0;
  std::size_t end_state = kListedStates.size();
  if (status == JobStatus::kDead) {
    if (!named.spec().is_dead_letter_queue()) queue = named.dead_letter_queue;
    if (queue == nullptr) return std::nullopt;
    first_state = static_cast<std::size_t>(JobStatus::kReady);
  } else if (status) {
    first_state = static_cast<std::size_t>(*status);
    end_state = first_state + 1;
  }
  std::optional<Position> at =
      command.after.empty() ? Position{first_state} : Position::parse(command.after);
  if (!at || at->state < first_state || at->state >= end_state) {
    return Error{ErrorCode::kSyntax,
                 "to get the next page, give the `next` of the page before, and the same state"};
  }

  Amount left{command.count.value_or(kDefaultPage.count), kDefaultPage.bytes};
  std::size_t page_bytes = 0;
  while (at->state < end_state && left.count > 0 && left.bytes > 0 && page_bytes < kMaxPageBytes) {
    // A few at a time, because their headers may fill the page.
    const Amount step{std::min<std::size_t>(left.count, 25), left.bytes};
    auto part = lane_.store.call([&](store::Store& store) {
      return store.jobs().list(queue->id, kListedStates[at->state], at->cursor, step, lane_.now);
    });
    left.count -= std::clamp<std::size_t>(part.jobs.size(), part.next ? 1 : 0, left.count);
    for (Job& job : part.jobs) {
      left.bytes -= std::min(left.bytes, job.message.size());
      JobInfo& info = page.jobs.emplace_back(describe(*queue, std::move(job)));
      shorten_payload(info.message.payload);
      page_bytes += listed_size(info);
    }
    at = part.next ? Position{at->state, part.next} : Position{at->state + 1};
  }
  if (at->state < end_state) page.next = at->text();
  return std::nullopt;
}

JobInfo JobCommands::describe(const Queue& queue, Job job) const {
  lane_.work.bytes_read += job.message.size();
  JobInfo info{.id = job.lasting_id,
               .queue = queue.name,
               .status = status_of(queue, job.state),
               .attempts = job.attempts,
               .key = std::move(job.key),
               .priority = job.priority,
               // The clock may have been set back.
               .age = std::max(lane_.now - job.joined, Duration(0)),
               .due_in = std::max(job.due.value_or(lane_.now) - lane_.now, Duration(0)),
               .last_error = std::move(job.last_error),
               .dead_reason = std::move(job.reason),
               .payload_size = job.message.payload.size(),
               .message = std::move(job.message)};
  if (!info.key.empty() && (job.state == JobState::kBehindKey || job.state == JobState::kDelayed)) {
    const auto first = lane_.store.call(
        [&](store::Store& store) { return store.jobs().first_with_key(queue.id, info.key); });
    if (first != info.id) info.behind = first.value_or(0);
  }
  return info;
}

std::optional<JobCommands::Found> JobCommands::find(Queue& queue, std::uint64_t id) const {
  for (Queue* each = &queue; each != nullptr; each = each->dead_letter_queue) {
    std::optional<Job> job = lane_.store.call([&](store::Store& store) {
      return store.jobs().find(each->id, static_cast<LastingId>(id), lane_.now);
    });
    if (job) return Found{*each, std::move(*job)};
  }
  return std::nullopt;
}

Refusal JobCommands::check_room_for_one(const Queue& queue) const {
  const std::optional<std::uint64_t>& most = queue.spec().overflow.max_jobs;
  if (!most || lane_.store.size(queue.id).count + queue.reserved.count < *most) return std::nullopt;
  return Error{ErrorCode::kQueueFull, fmt::format("the queue {} is full", queue.name)};
}

Obstacle JobCommands::run(const ManageJob& command, Task& task, Answer& /*answer*/) {
  Queue* named = catalog_.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(named, command.name, Purpose::kInspect, task.submission))
    return {refusal};
  lane_.store.lock_out_others();
  const std::optional<Found> found = find(*named, command.job);
  if (!found) return {no_such_job(*named, command.job)};
  lane_.work.bytes_read += found->job.message.size();

  Queue& queue = found->queue;
  Queue& source = catalog_.source_of(queue);
  Settlement settlement{.action = Settlement::Action::kRemove};
  if (command.action == ManageJob::Action::kRetry && &source == &queue) {
    if (found->job.state == JobState::kBehindKey) {
      return {Error{ErrorCode::kConflict,
                    fmt::format("job {} waits behind job {}, which has the same key", command.job,
                                describe(queue, found->job).behind)}};
    }
    settlement.action = Settlement::Action::kReturn;
  } else if (command.action == ManageJob::Action::kRetry) {
    // A right to NAME.dead alone does not let a user add to NAME.
    if (const UserPtr& user = task.submission.user;
        user && !user->rights.may_manage_queue(source.name)) {
      if (auto refusal = check_use(source, task.submission)) return {std::move(refusal)};
    }
    if (auto refusal = check_room_for_one(source)) return {std::move(refusal)};
    settlement = {.action = Settlement::Action::kMove, .to = source.id};
  }

  // A claim has no connection that could be closed.
  if (found->job.state == JobState::kHeld) settler_.end_claim(queue, found->job.lasting_id);
  const std::optional<Job> claimed = lane_.store.call([&](store::Store& store) {
    return store.jobs().claim_job(queue.id, found->job.lasting_id, lane_.now);
  });
  if (!claimed) {
    return {Error{
        ErrorCode::kConflict,
        fmt::format(
            "a worker holds job {}; wait until it is settled or passes its deadline, or close that "
            "worker's connection",
            command.job)}};
  }
  settlement.queue = queue.id;
  settlement.job = claimed->id;
  lane_.store.settle(settlement);
  workers_.note_changed_in_store(queue);
  workers_.note_changed_in_store(source);
  source.hints.next_expiry = lane_.now;
  return {};
}

}  // namespace holler::engine
