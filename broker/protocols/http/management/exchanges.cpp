#include <atomic>
#include <memory>
#include <utility>

#include "broker/protocols/http/management/codec/topology.h"
#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

Tree describe_exchange(const core::Namespace& vhost, const engine::ExchangeSummary& exchange) {
  Tree row = define_exchange(exchange.name, exchange.spec);
  row["vhost"] = vhost.name;
  return row;
}

}  // namespace

void list_exchanges(ApiCall& call) {
  read_contents(call, {Parts::kExchanges}, [&call](const std::vector<Contents>& all) {
    respond_with_part(call, all, &Contents::exchanges, &engine::ExchangeSummary::name,
                      describe_exchange, [](const auto&) { return true; });
  });
}

void show_exchange(ApiCall& call) {
  read_contents(call, {.parts = Parts::kExchanges, .source = call.path.name},
                [&call](const std::vector<Contents>& all) {
                  const engine::ExchangeSummary* exchange =
                      all.front().find_exchange(call.path.name);
                  if (exchange == nullptr) reject_as_missing();
                  call.respond_with_row(describe_exchange(*call.vhost, *exchange));
                });
}

void put_exchange(ApiCall& call) {
  engine::DeclareExchange command = read_exchange(call.path.name, parse_body(call.body));
  const auto existed = std::make_shared<std::atomic<bool>>(false);
  command.check = [existed, check = command.check](const engine::ExchangeSpec& existing) {
    *existed = true;
    return check(existing);
  };
  call.run_all({{call.vhost, std::move(command)}},
               [&call, existed](const Answers&) { call.respond_empty(*existed ? 204 : 201); });
}

// The engine takes the deletion of a missing exchange for done, so this first looks for it.
void delete_exchange(ApiCall& call) {
  call.run_all({{call.vhost, engine::DeclareExchange{.name = call.path.name, .passive = true}}},
               [&call](const Answers&) {
                 call.run(engine::DeleteExchange{call.path.name,
                                                 value_of(call.parameters, "if-unused") == "true"});
               });
}

}  // namespace holler::http::management
