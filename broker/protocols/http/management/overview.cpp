#include <memory>
#include <utility>

#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {

void show_overview(ApiCall& call) {
  struct Sums {
    QueueTotals totals;
    std::size_t queues = 0;
    std::size_t exchanges = 0;
  };
  const auto sums = std::make_shared<Sums>();
  const auto add = [sums](const Contents& contents) {
    for (const engine::QueueSummary& queue : contents.queues) sums->totals.add(queue);
    sums->queues += contents.queues.size();
    sums->exchanges += contents.exchanges.size();
  };
  visit_contents(call, {Parts::kQueuesAndExchanges}, add, [&call, sums] {
    const auto& [totals, queues, exchanges] = *sums;
    call.respond_with_row(
        {{"product_name", "Holler"},
         {"product_version", HOLLER_VERSION},
         {"queue_totals", totals.counts()},
         {"message_stats", totals.message_stats()},
         {"object_totals",
          {{"queues", queues}, {"exchanges", exchanges}, {"consumers", totals.consumers()}}}});
  });
}

void show_user(ApiCall& call) {
  const core::Rights& rights = call.user()->rights;
  Tree tags = Tree::array({"management"});
  if (rights.may_monitor()) tags.push_back("monitoring");
  if (rights.admin) tags.push_back("administrator");
  call.respond_with_row({{"name", call.user()->name}, {"tags", std::move(tags)}});
}

void list_nodes(ApiCall& call) {
  const session::BrokerListing listing = call.context().admin().list_brokers();
  reject_if(listing.refusal);
  Tree rows = Tree::array();
  for (const session::BrokerStatus& broker : listing.rows) {
    rows.push_back({{"name", broker.name},
                    {"running", broker.state != session::BrokerStatus::State::kSilent}});
  }
  call.respond_with_list(rows);
}

// RabbitMQ sends a message through a queue. This asks the engine instead, so it needs no right and
// leaves nothing behind.
void test_aliveness(ApiCall& call) {
  call.try_all({{call.vhost, engine::Barrier()}}, [&call](const Answers& answers) {
    if (!answers.front().refusal && call.context().admin().is_healthy()) {
      call.respond({{"status", "ok"}});
    } else {
      call.respond({{"status", "failed"}, {"reason", "storage is full or failing"}}, 503);
    }
  });
}

}  // namespace holler::http::management
