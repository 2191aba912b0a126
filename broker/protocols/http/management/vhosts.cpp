#include <memory>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

Tree describe_vhost(const Contents& contents) {
  QueueTotals totals;
  for (const engine::QueueSummary& queue : contents.queues) totals.add(queue);
  Tree row = totals.counts();
  row["name"] = contents.vhost->name;
  row["message_stats"] = totals.message_stats();
  return row;
}

}  // namespace

void list_vhosts(ApiCall& call) {
  const auto rows = std::make_shared<Tree>(Tree::array());
  visit_contents(
      call, {Parts::kQueues},
      [rows](const Contents& contents) { rows->push_back(describe_vhost(contents)); },
      [&call, rows] { call.respond_with_list(*rows); });
}

void show_vhost(ApiCall& call) {
  read_contents(call, {Parts::kQueues}, [&call](const std::vector<Contents>& all) {
    call.respond_with_row(describe_vhost(all.front()));
  });
}

void put_vhost(ApiCall& call) {
  const bool existed = call.find_vhost(call.path.name) != nullptr;
  ensure_vhost(call, call.path.name);
  call.respond_empty(existed ? 204 : 201);
}

// It is a bad request and no denial, because rabbitmqadmin shows the reason only for that.
void ensure_vhost(ApiCall& call, std::string_view name) {
  const core::Refusal refusal = call.context().admin().ensure_namespace(name);
  if (refusal && refusal->code == core::ErrorCode::kDenied) {
    reject("add " + core::quote(name) +
           " under [[namespaces]] in the configuration, and to this user's namespaces");
  }
  reject_if(refusal);
}

}  // namespace holler::http::management
