#include "broker/engine/cluster/remote_holders.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "broker/core/text/text.h"
#include "broker/engine/cluster/wire.h"

namespace holler::engine {
namespace {

bool lacks_holder(const JobInfo& job) {
  return job.status == JobStatus::kHeld && job.holder.empty();
}

}  // namespace

bool RemoteHolders::lacks_holders(const Answer& listing) {
  return listing.results && std::ranges::any_of(listing.results->page.jobs, lacks_holder);
}

Obstacle RemoteHolders::ask(Task& task, const Answer& listing) {
  const std::vector<JobInfo>& jobs = listing.results->page.jobs;
  peer::Item question;
  write_namespace(catalog_.in(task.submission.ns).ns, question);
  question.set_queue(jobs.front().queue);  // All of a page are in one queue.
  for (const JobInfo& job : jobs) question.mutable_find_holders()->add_ids(job.id);
  return ask_all_peers(task, links_, question);
}

void RemoteHolders::complete(const PeerWork& work, Answer& listing) {
  auto results = std::make_shared<Results>(*listing.results);
  std::vector<JobInfo>& jobs = results->page.jobs;
  for (const CallPtr& call : work.calls) {
    const auto& holders = call->reply.holders();
    for (int index = 0; index < holders.size() && std::cmp_less(index, jobs.size()); ++index) {
      JobInfo& job = jobs[static_cast<std::size_t>(index)];
      if (lacks_holder(job) && core::is_printable(holders[index])) job.holder = holders[index];
    }
  }
  listing.results = std::move(results);
}

void RemoteHolders::reply(BrokerId peer, NamespaceIndex ns, const peer::Item& question) {
  std::vector<JobInfo> jobs;
  for (const LastingId id : question.find_holders().ids()) {
    jobs.push_back({.id = id, .queue = question.queue(), .status = JobStatus::kHeld});
  }
  workers_.name_holders(ns, jobs);
  peer::Reply& reply = links_.reply(peer, question.call());
  for (const JobInfo& job : jobs) reply.add_holders(job.holder);
}

}  // namespace holler::engine
