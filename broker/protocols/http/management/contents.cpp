#include "broker/protocols/http/management/contents.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace holler::http::management {
namespace {

void collect_bindings(Contents& contents) {
  for (const engine::QueueSummary& queue : contents.queues) {
    contents.bindings.push_back({.destination = queue.declared_name, .key = queue.declared_name});
  }
  for (engine::ExchangeSummary& exchange : contents.exchanges) {
    for (engine::Bind& binding : std::exchange(exchange.bindings, {}))
      contents.bindings.push_back(std::move(binding));
  }
}

bool has_queues(Parts parts) {
  return parts != Parts::kExchanges && parts != Parts::kExchangesAndBindings;
}
bool has_bindings(Parts parts) {
  return parts == Parts::kExchangesAndBindings || parts == Parts::kAll;
}

Contents to_contents(const core::Namespace* vhost, Parts parts, const Answers& answers) {
  Contents contents{vhost};
  if (has_queues(parts)) contents.queues = answers.front().results->queues;
  if (parts != Parts::kQueues) contents.exchanges = answers.back().results->exchanges;
  contents.exchanges.push_back({.spec = {.durable = true}});
  std::ranges::sort(contents.queues, {}, &engine::QueueSummary::declared_name);
  std::ranges::sort(contents.exchanges, {}, &engine::ExchangeSummary::name);
  if (has_bindings(parts)) collect_bindings(contents);
  return contents;
}

struct Visit {
  Selection selection;
  std::function<void(Contents)> each;
  std::function<void()> done;
  std::vector<const core::Namespace*> vhosts;
};

void visit_from(ApiCall& call, const std::shared_ptr<const Visit>& visit, std::size_t index) {
  if (index == visit->vhosts.size()) {
    visit->done();
    return;
  }
  const core::Namespace* vhost = visit->vhosts[index];
  const Selection& wanted = visit->selection;
  std::vector<Step> steps;
  if (has_queues(wanted.parts))
    steps.push_back({vhost, engine::ListQueues{.in_detail = true, .only_queue = wanted.queue}});
  if (wanted.parts != Parts::kQueues) {
    steps.push_back({vhost, engine::ListExchanges{.with_all_bindings = has_bindings(wanted.parts),
                                                  .source = wanted.source,
                                                  .destination = wanted.destination}});
  }
  call.run_all(std::move(steps), [&call, visit, vhost, index](const Answers& answers) {
    visit->each(to_contents(vhost, visit->selection.parts, answers));
    visit_from(call, visit, index + 1);
  });
}

}  // namespace

const engine::QueueSummary* Contents::find_queue(std::string_view name) const {
  auto found = std::ranges::find(queues, name, &engine::QueueSummary::declared_name);
  if (found == queues.end()) found = std::ranges::find(queues, name, &engine::QueueSummary::name);
  return found == queues.end() ? nullptr : &*found;
}

const engine::ExchangeSummary* Contents::find_exchange(std::string_view name) const {
  const auto found = std::ranges::find(exchanges, name, &engine::ExchangeSummary::name);
  return found == exchanges.end() ? nullptr : &*found;
}

void visit_contents(ApiCall& call, Selection selection, std::function<void(Contents)> each,
                    std::function<void()> done) {
  const bool is_one_item = !has_bindings(selection.parts) && (selection.queue || selection.source);
  const auto visit = std::make_shared<const Visit>(
      Visit{std::move(selection), std::move(each), std::move(done), call.vhosts()});
  if (is_one_item) {
    visit_from(call, visit, 0);
  } else {
    call.in_turn(Turn::Kind::kListing, [&call, visit] { visit_from(call, visit, 0); });
  }
}

void read_contents(ApiCall& call, Selection selection,
                   std::function<void(const std::vector<Contents>&)> done) {
  const auto all = std::make_shared<std::vector<Contents>>();
  visit_contents(
      call, std::move(selection), [all](Contents contents) { all->push_back(std::move(contents)); },
      [all, done = std::move(done)] { done(*all); });
}

void QueueTotals::add(const engine::QueueSummary& queue) {
  ready_ += queue.counts.waiting;
  delayed_ += queue.counts.delayed;
  held_ += queue.counts.held;
  consumers_ += queue.consumers;
  traffic_ += queue.traffic;
}

// As in RabbitMQ, a delayed message is not among `messages`: more workers would not help it.
Tree QueueTotals::counts() const {
  return {{"messages", ready_ + held_},
          {"messages_ready", ready_},
          {"messages_unacknowledged", held_},
          {"messages_delayed", delayed_}};
}

Tree QueueTotals::message_stats() const {
  return {{"publish", traffic_.published.total},
          {"publish_details", {{"rate", traffic_.published.per_second}}},
          {"deliver_get", traffic_.delivered.total},
          {"deliver_get_details", {{"rate", traffic_.delivered.per_second}}}};
}

}  // namespace holler::http::management
