#include "broker/engine/commands/listings.h"

#include <algorithm>

#include "broker/engine/catalog/access.h"

namespace holler::engine {
namespace {

constexpr Duration kWaitForFreshCounts{250};

void set_counts(QueueSummary& summary, const Queue& queue, const BufferedStore::AllCounts& all,
                Time now) {
  const auto found = all.find(queue.id);
  if (found == all.end()) return;
  summary.counts = found->second.counts;
  // The store holds stuck dead letters, but no consumer does.
  const std::uint64_t stuck = std::min<std::uint64_t>(queue.stuck.count, summary.counts.held);
  summary.counts.held -= stuck;
  summary.counts.delayed += stuck;
  // The clock may have been set back.
  summary.oldest_age = std::max(now - found->second.oldest.value_or(now), Duration(0));
}

}  // namespace

Obstacle Listings::run(const Submission& from, Lane& current, Answer& answer) {
  if (!current.may_send_listing()) return {.retry = Obstacle::Retry::kWithOutputBudget};
  StoreCounts counts = read_counts(current);
  counts.lists_remote_queues = true;
  if (BufferedStore& durable = durable_lane_.store;
      current.is_durable && durable.is_shared() && durable.is_usable()) {
    counts.other_consumers =
        durable.call([](store::Store& store) { return store.sharing()->other_consumers(); });
  }
  answer.results = list(from, counts, current);
  return {};
}

std::vector<Queue*> Listings::queues_for(const Submission& from) {
  const auto& command = std::get<ListQueues>(from.command);
  if (!command.only_queue)
    return command.of_all_namespaces ? catalog_.all() : catalog_.all(from.ns);
  Queue* queue = catalog_.find(from.ns, *command.only_queue);
  if (queue == nullptr) return {};
  return {queue};
}

Listings::Figures Listings::count_own_in_memory() {
  Figures figures;
  if (!memory_.store.is_open()) return figures;
  const BufferedStore::AllCounts counts = memory_.store.all_counts();
  for (const Queue* queue : catalog_.all()) {
    if (queue->is_durable() || queue->is_remote()) continue;
    QueueSummary& summary = figures[queue->id];
    summary.consumers = queue->consumers.size();
    summary.traffic = queue->traffic(memory_.now);
    set_counts(summary, *queue, counts, memory_.now);
  }
  return figures;
}

void Listings::set_remote_counts(BrokerId home, Figures figures) {
  remote_counts_.erase(home);
  if (!figures.empty()) remote_counts_.emplace(home, std::move(figures));
}

Listings::TrafficByQueue Listings::own_durable_traffic() const {
  TrafficByQueue all;
  for (const Queue* queue : catalog_.all()) {
    const Traffic traffic = queue->traffic(memory_.now);
    if (queue->is_durable() && traffic.published.total + traffic.delivered.total > 0)
      all.emplace(queue->id, traffic);
  }
  return all;
}

void Listings::set_durable_traffic(BrokerId peer, TrafficByQueue traffic) {
  durable_traffic_.erase(peer);
  if (!traffic.empty()) durable_traffic_.emplace(peer, std::move(traffic));
}

Traffic Listings::traffic_of(const Queue& queue) const {
  if (queue.is_remote()) {
    const QueueSummary* figures = figures_of_remote(queue);
    return figures != nullptr ? figures->traffic : Traffic();
  }
  Traffic sum = queue.traffic(memory_.now);
  if (!queue.is_durable() || !durable_lane_.store.is_shared()) return sum;
  for (const auto& [peer, of_peer] : durable_traffic_) {
    if (const auto found = of_peer.find(queue.id); found != of_peer.end()) sum += found->second;
  }
  return sum;
}

const QueueSummary* Listings::figures_of_remote(const Queue& queue) const {
  const auto of_home = remote_counts_.find(queue.home);
  if (of_home == remote_counts_.end()) return nullptr;
  const auto found = of_home->second.find(queue.id_at_home);
  return found == of_home->second.end() ? nullptr : &found->second;
}

Listings::StoreCounts Listings::read_counts(const Lane& current) {
  StoreCounts counts;
  if (current.is_durable && durable_lane_.store.is_usable()) {
    counts.durable = durable_lane_.store.all_counts();
  } else if (const auto* last = durable_lane_.store.last_counts()) {
    counts.durable = *last;
  }
  if (memory_.store.is_open()) counts.in_memory = memory_.store.all_counts();
  return counts;
}

std::shared_ptr<Results> Listings::list(const Submission& from, const StoreCounts& counts,
                                        Lane& current) {
  auto results = std::make_shared<Results>(Results{.rules = catalog_.rules(from.ns).all()});
  for (const Queue* queue : queues_for(from)) {
    if (is_hidden_from(from, *queue)) continue;
    const auto& of_store = queue->is_durable() ? counts.durable : counts.in_memory;
    QueueSummary summary{
        queue->name, {queue->settings, &queue->spec()}, queue->patterns, queue->consumers.size()};
    summary.is_paused = queue->is_paused();
    summary.ns = queue->ns();
    if (std::get<ListQueues>(from.command).in_detail) {
      summary.declared_name = queue->declared_name();
      summary.traffic = traffic_of(*queue);
    }
    if (queue->is_remote()) {
      const QueueSummary* figures =
          counts.lists_remote_queues ? figures_of_remote(*queue) : nullptr;
      if (figures == nullptr) continue;
      summary.consumers = figures->consumers;
      summary.counts = figures->counts;
      summary.oldest_age = figures->oldest_age;
      results->queues.push_back(std::move(summary));
      continue;
    }
    if (const auto others = counts.other_consumers.find(queue->id);
        queue->is_durable() && others != counts.other_consumers.end()) {
      summary.consumers += others->second;
    }
    summary.has_counts = of_store.has_value();
    if (of_store) set_counts(summary, *queue, *of_store, current.now);
    // These join the queue with the commit that releases this answer.
    if (current.is_durable) summary.counts.waiting += queue->reserved.count;
    results->queues.push_back(std::move(summary));
  }
  current.count_listing(results->queues.size() * core::kKiB);
  return results;
}

void Listings::add_scrape(Submission from) {
  scrapes_.push_back({std::move(from)});
  has_new_scrapes_ = true;
}

void Listings::send_answer(const Scrape& scrape, const StoreCounts& counts, Lane& current) {
  Answer answer{.command_id = scrape.from.command_id,
                .results = list(scrape.from, counts, current)};
  current.events.push_back({scrape.from.client, std::move(answer)});
}

void Listings::answer_scrapes() {
  has_new_scrapes_ = false;
  if (scrapes_.empty() || !durable_lane_.may_send_listing()) return;
  // Before the loop, also because scrapes may come and go while the store is read.
  const StoreCounts counts = read_counts(durable_lane_);
  for (Scrape& scrape : scrapes_) {
    if (!durable_lane_.may_send_listing()) return;
    send_answer(scrape, counts, durable_lane_);
    scrape.is_answered = true;
  }
}

void Listings::remove_answered_scrapes() {
  std::erase_if(scrapes_, std::mem_fn(&Scrape::is_answered));
}

void Listings::answer_overdue_scrapes() {
  const auto is_overdue = [this](const Scrape& scrape) {
    return scrape.deadline && *scrape.deadline <= memory_.now;
  };
  std::optional<StoreCounts> counts;
  for (Scrape& scrape : scrapes_) {
    if (!scrape.deadline) scrape.deadline = memory_.now + kWaitForFreshCounts;
    if (!is_overdue(scrape)) continue;
    if (memory_.may_send_listing()) {
      if (!counts) counts = read_counts(memory_);
      send_answer(scrape, *counts, memory_);
    } else {
      scrape.deadline.reset();
    }
  }
  std::erase_if(scrapes_, is_overdue);
}

Time Listings::next_run() const {
  Time next = Time::max();
  for (const Scrape& scrape : scrapes_) {
    next = std::min(next, scrape.deadline.value_or(memory_.now));
  }
  return next;
}

void Listings::restart_timers() {
  for (Scrape& scrape : scrapes_) scrape.deadline.reset();
}

}  // namespace holler::engine
