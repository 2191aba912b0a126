#include "client/src/jobs/job_renewer.h"

#include <algorithm>
#include <utility>

#include "client/src/send/settle_batcher.h"

namespace holler::detail {
namespace {

using Stage = Lease::Stage;

constexpr Duration kShortestRenewalInterval{5};
// With a long deadline it is still touched this often, to notice that it was taken back.
constexpr Duration kLongestRenewalInterval = std::chrono::seconds(5);

Duration renewal_interval(const Lease& lease) {
  return std::clamp(lease.length() / 3, kShortestRenewalInterval, kLongestRenewalInterval);
}

Deadline renewal_due(const Lease& lease) {
  return lease.expiry() - lease.length() + renewal_interval(lease);
}

bool is_finished_job(const JobRef& job) { return job.lease->is_finished(); }

}  // namespace

void JobRenewer::add(const JobRef& job) {
  if (job.lease->length() == kForever) return;
  Connection& connection = connections_[job.connection];
  if (connection.jobs.size() >= connection.sweep_at) {
    std::erase_if(connection.jobs, is_finished_job);
    connection.sweep_at = 2 * connection.jobs.size() + 64;
  }
  connection.jobs.push_back(job);
  connection.next_due = std::min(connection.next_due, renewal_due(*job.lease));
}

Deadline JobRenewer::next_due() const {
  Deadline due = Deadline::max();
  for (const auto& [number, connection] : connections_) due = std::min(due, connection.next_due);
  return due;
}

bool JobRenewer::take_frames(std::uint64_t connection, Deadline now, std::string& out) {
  const auto found = connections_.find(connection);
  if (found == connections_.end() || now < found->second.next_due) return false;
  auto& [jobs, sweep_at, next_due] = found->second;
  next_due = Deadline::max();
  bool has_lost_waiting_job = false;
  std::vector<JobRef> due;
  std::erase_if(jobs, [&](const JobRef& job) {
    Lease& lease = *job.lease;
    const Stage stage = lease.stage();
    if (lease.is_finished()) return true;
    if (stage == Stage::kRunningRenewed) lease.note_progress(now);
    // Those that are nearly due go with the others, so that scans stay rare.
    const bool is_due = renewal_due(lease) - renewal_interval(lease) / 2 <= now;
    if (is_due && stage == Stage::kWaiting && lease.is_consumer_stuck(now)) lease.lose();
    if (lease.is_lost(now)) {
      has_lost_waiting_job |= stage == Stage::kWaiting;
      return true;
    }
    if (is_due && stage != Stage::kRunning) {
      lease.extend(now);
      due.push_back(job);
    }
    // A job that runs may be about to be renewed by its pool.
    const Deadline next = renewal_due(lease);
    next_due = std::min(next_due, next > now ? next : now + renewal_interval(lease));
    if (due.size() == SettleBatcher::kLargestGroup) send(std::exchange(due, {}), out);
    return false;
  });
  if (!due.empty()) send(std::move(due), out);
  return has_lost_waiting_job;
}

void JobRenewer::send(std::vector<JobRef> jobs, std::string& out) {
  SettleBatcher::Group group{{v1::Settle::TOUCH}};
  for (const JobRef& job : jobs) group.jobs.push_back(job.id);
  group.encode(++last_id_, out);
  unanswered_.emplace(last_id_, std::move(jobs));
}

bool JobRenewer::on_result(const v1::Result& result) {
  const auto entry = unanswered_.extract(result.id());
  if (entry.empty()) return false;
  const std::vector<JobRef>& jobs = entry.mapped();
  bool has_lost_waiting_job = false;
  for (const v1::Refusal& refusal : result.refusals()) {
    if (refusal.error().code() != Error::kNoJob) continue;
    const std::size_t end = std::min(jobs.size(), std::size_t{refusal.first()} + refusal.count());
    for (std::size_t index = refusal.first(); index < end; ++index) {
      jobs[index].lease->lose();
      has_lost_waiting_job |= jobs[index].lease->stage() == Stage::kWaiting;
    }
  }
  return has_lost_waiting_job;
}

void JobRenewer::on_connection_ended(std::uint64_t connection) {
  connections_.erase(connection);
  std::erase_if(unanswered_,
                [=](const auto& frame) { return frame.second.front().connection == connection; });
}

}  // namespace holler::detail
