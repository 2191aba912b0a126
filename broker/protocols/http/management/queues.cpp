#include <atomic>
#include <memory>
#include <utility>

#include "broker/protocols/amqp/codec/declarations.h"
#include "broker/protocols/http/management/codec/topology.h"
#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

Tree describe_queue(const core::Namespace& vhost, const engine::QueueSummary& queue) {
  QueueTotals totals;
  totals.add(queue);
  Tree row = define_queue(queue);
  row.update(totals.counts());
  row["vhost"] = vhost.name;
  row["type"] = amqp::arguments_of(*queue.spec).quorum ? "quorum" : "classic";
  row["exclusive"] = queue.spec->exclusive;
  row["state"] = queue.is_paused ? "paused" : "running";
  row["consumers"] = queue.consumers;
  row["message_stats"] = totals.message_stats();
  return row;
}

struct ConsumedQueue {
  const core::Namespace* vhost;
  std::string declared_name;
};

void respond_with_consumers(const ApiCall& call, const std::vector<ConsumedQueue>& queues,
                            const Answers& answers) {
  std::vector<std::pair<const ConsumedQueue*, const engine::ConsumerInfo*>> found;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const engine::Answer& answer = answers[index];
    if (answer.refusal && answer.refusal->code == core::ErrorCode::kNoQueue) continue;
    reject_if(answer.refusal);
    for (const engine::ConsumerInfo& consumer : answer.results->consumers.rows)
      found.emplace_back(&queues[index], &consumer);
  }
  const auto describe = [&](std::size_t row) {
    const auto [queue, consumer] = found[row];
    return Tree{{"queue", {{"name", queue->declared_name}, {"vhost", queue->vhost->name}}},
                {"client", consumer->holder},
                {"prefetch_count", consumer->prefetch},
                {"messages_unacknowledged", consumer->held}};
  };
  call.respond_with_list(Rows{.count = found.size(), .describe = describe});
}

}  // namespace

void list_queues(ApiCall& call) {
  read_contents(call, {Parts::kQueues}, [&call](const std::vector<Contents>& all) {
    respond_with_part(call, all, &Contents::queues, &engine::QueueSummary::declared_name,
                      describe_queue, [](const auto&) { return true; });
  });
}

void show_queue(ApiCall& call) {
  read_contents(call, {.parts = Parts::kQueues, .queue = call.path.name},
                [&call](const std::vector<Contents>& all) {
                  const engine::QueueSummary* queue = all.front().find_queue(call.path.name);
                  if (queue == nullptr) reject_as_missing();
                  call.respond_with_row(describe_queue(*call.vhost, *queue));
                });
}

void put_queue(ApiCall& call) {
  engine::DeclareQueue command = read_queue(call.path.name, parse_body(call.body));
  const auto existed = std::make_shared<std::atomic<bool>>(false);
  command.check = [existed, check = command.check](const engine::ExistingQueue* existing) {
    *existed = existing != nullptr;
    return check(existing);
  };
  call.run_all({{call.vhost, std::move(command)}},
               [&call, existed](const Answers&) { call.respond_empty(*existed ? 204 : 201); });
}

void delete_queue(ApiCall& call) {
  call.run(engine::DeleteQueue{.name = call.path.name,
                               .if_unused = value_of(call.parameters, "if-unused") == "true",
                               .if_empty = value_of(call.parameters, "if-empty") == "true"});
}

void purge_queue(ApiCall& call) { call.run(engine::Purge{call.path.name}); }

void list_consumers(ApiCall& call) {
  const auto steps = std::make_shared<std::vector<Step>>();
  const auto queues = std::make_shared<std::vector<ConsumedQueue>>();
  const auto add = [steps, queues](const Contents& contents) {
    for (const engine::QueueSummary& queue : contents.queues) {
      if (queue.consumers == 0) continue;
      steps->push_back({contents.vhost, engine::ListConsumers{queue.name}});
      queues->push_back({contents.vhost, queue.declared_name});
    }
  };
  visit_contents(call, {Parts::kQueues}, add, [&call, steps, queues] {
    call.try_all(std::move(*steps), [&call, queues](const Answers& answers) {
      respond_with_consumers(call, *queues, answers);
    });
  });
}

}  // namespace holler::http::management
