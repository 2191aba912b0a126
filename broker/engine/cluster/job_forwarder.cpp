#include "broker/engine/cluster/job_forwarder.h"

#include <algorithm>
#include <utility>

#include "broker/engine/cluster/wire.h"
#include "broker/engine/dispatch/dispatcher.h"

namespace holler::engine {
namespace {

constexpr Amount kMaxForwarded{4096, 256 * core::kKiB};
constexpr std::size_t kMaxBytesInFlight = core::kMiB;
constexpr Duration kForwardRetryDelay{100};

void write_job(Job job, Time now, peer::Copies::Copy& out) {
  peer::Message& message = *out.mutable_message();
  message.set_attempts(job.attempts - 1);
  message.set_delay_ms(std::max(job.due.value_or(now) - now, Duration(0)).count());
  message.set_key(job.key);
  // An envelope has a priority of its own.
  if (job.message.envelope() == nullptr) message.set_priority(job.priority);
  const std::size_t key_size = job.key.size();
  const OwnedMessage content = with_reason(std::move(job));
  write_packed(content, message);
  out.set_size(content.size() + key_size);
  out.set_payload_size(content.payload.size());
}

}  // namespace

void JobForwarder::run() {
  for (const QueueId id : std::exchange(memory_.queues_to_forward, {})) transfers_[id];
  bytes_in_flight_ = 0;
  for (const auto& [id, transfer] : transfers_) {
    if (transfer.call && !transfer.call->has_ended()) bytes_in_flight_ += transfer.bytes;
  }
  for (auto next = transfers_.begin(); next != transfers_.end();) {
    Queue* queue = catalog_.find_in_memory(next->first);
    next =
        queue != nullptr && step(*queue, next->second) ? std::next(next) : transfers_.erase(next);
  }
}

bool JobForwarder::step(Queue& queue, Transfer& transfer) {
  if (transfer.call) {
    if (!transfer.call->has_ended()) return true;
    finish_call(queue, transfer);
  }
  if (!queue.is_remote() || queue.store().size(queue.id).count == 0) return false;
  if (bytes_in_flight_ >= kMaxBytesInFlight || now_ < transfer.next_try ||
      !links_.is_open(queue.home))
    return true;
  std::vector<Job> jobs =
      take_jobs(queue, transfer.is_next_rejected ? Amount{1, 1} : kMaxForwarded);
  if (jobs.empty()) {
    transfer.next_try = now_ + kForwardRetryDelay;  // The rest are dead letters on their way out.
    return true;
  }
  transfer.call = links_.make_call(queue.home);
  peer::Item& item = links_.send(transfer.call);
  write_namespace(*queue.parent, item);
  peer::Copies& out = *item.mutable_copies();
  out.set_step(transfer.is_next_rejected ? peer::Copies::COMMIT : peer::Copies::FORWARD);
  for (Job& job : jobs) {
    transfer.jobs.push_back(job.id);
    peer::Copies::Copy& copy = *out.add_copies();
    copy.add_queues(queue.id_at_home);
    copy.set_is_rejected(transfer.is_next_rejected);
    write_job(std::move(job), memory_.now, copy);
  }
  bytes_in_flight_ += transfer.bytes = out.ByteSizeLong();
  return true;
}

// Without a reply, the jobs are sent again, although the home may have them.
void JobForwarder::finish_call(Queue& queue, Transfer& transfer) const {
  const CallPtr call = std::exchange(transfer.call, nullptr);
  const peer::Reply& reply = call->reply;
  std::size_t index = 0;
  for (const JobId job : std::exchange(transfer.jobs, {})) {
    index++ < reply.count() ? queue.remove(job) : queue.put_back(job);
  }
  transfer.is_next_rejected = !reply.failures().empty() && !reply.failures(0).rejecting().empty();
  if (reply.count() < index && !transfer.is_next_rejected) {
    transfer.next_try = now_ + kForwardRetryDelay;
  }
}

// Jobs that are behind their keys come last, so that each follows the one that it waits for.
std::vector<Job> JobForwarder::take_jobs(Queue& queue, Amount most) const {
  std::vector<Job> jobs = queue.store().claim(queue.id, most).jobs;
  store::Budget budget(most);
  for (const Job& job : jobs) budget.spend(job.message.size());
  queue.store().call([&](store::Store& store) {
    for (const store::JobState state : {store::JobState::kDelayed, store::JobState::kBehindKey}) {
      if (budget.spent()) return;
      for (const Job& listed : store.jobs().list(queue.id, state, {}, most, memory_.now).jobs) {
        if (budget.spent()) return;
        std::optional<Job> job = store.jobs().claim_job(queue.id, listed.lasting_id, memory_.now);
        if (!job) continue;
        job->due = listed.due;
        budget.spend(job->message.size());
        jobs.push_back(std::move(*job));
      }
    }
  });
  return jobs;
}

}  // namespace holler::engine
