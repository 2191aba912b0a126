#include <fmt/format.h>
#include <utility>

#include "broker/protocols/http/management/codec/topology.h"
#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

Tree describe_binding(const core::Namespace& vhost, const engine::Bind& binding) {
  Tree row = define_binding(binding);
  row["vhost"] = vhost.name;
  row["properties_key"] = properties_key(binding);
  return row;
}

void respond_with_bindings(ApiCall& call, const std::vector<Contents>& all,
                           const std::function<bool(const engine::Bind&)>& is_wanted) {
  respond_with_part<engine::Bind>(call, all, &Contents::bindings, nullptr, describe_binding,
                                  is_wanted);
}

// The default exchange's bindings are made from the queues.
Parts parts_from(const PathNames& path) {
  return path.name.empty() ? Parts::kAll : Parts::kExchangesAndBindings;
}

Selection select_between(const PathNames& path) {
  return {.parts = parts_from(path),
          .queue = path.destination,
          .source = path.name,
          .destination = path.destination};
}

bool is_between(const PathNames& path, const engine::Bind& binding) {
  return binding.source == path.name && binding.destination == path.destination &&
         binding.to_exchange == path.to_exchange;
}

// People give the routing key itself, so that is taken too.
const engine::Bind& find_binding(const PathNames& path, const Contents& contents) {
  const engine::Bind* by_key = nullptr;
  for (const engine::Bind& binding : contents.bindings) {
    if (!is_between(path, binding)) continue;
    if (properties_key(binding) == path.properties_key) return binding;
    if (binding.arguments.empty() && binding.key == path.properties_key) by_key = &binding;
  }
  if (by_key == nullptr) reject_as_missing();
  return *by_key;
}

}  // namespace

void list_bindings(ApiCall& call) {
  read_contents(call, {Parts::kAll}, [&call](const std::vector<Contents>& all) {
    respond_with_bindings(call, all, [](const engine::Bind&) { return true; });
  });
}

void list_bindings_of_queue(ApiCall& call) {
  read_contents(call, {.queue = call.path.name, .destination = call.path.name},
                [&call](const std::vector<Contents>& all) {
                  const engine::QueueSummary* queue = all.front().find_queue(call.path.name);
                  if (queue == nullptr) reject_as_missing();
                  respond_with_bindings(call, all, [&](const engine::Bind& each) {
                    return !each.to_exchange && each.destination == queue->declared_name;
                  });
                });
}

void list_bindings_from_exchange(ApiCall& call) {
  read_contents(call, {.parts = parts_from(call.path), .source = call.path.name},
                [&call](const std::vector<Contents>& all) {
                  if (all.front().find_exchange(call.path.name) == nullptr) reject_as_missing();
                  respond_with_bindings(call, all, [&](const engine::Bind& each) {
                    return each.source == call.path.name;
                  });
                });
}

void list_bindings_to_exchange(ApiCall& call) {
  read_contents(call, {.parts = Parts::kExchangesAndBindings, .destination = call.path.name},
                [&call](const std::vector<Contents>& all) {
                  if (all.front().find_exchange(call.path.name) == nullptr) reject_as_missing();
                  respond_with_bindings(call, all, [&](const engine::Bind& each) {
                    return each.to_exchange && each.destination == call.path.name;
                  });
                });
}

void list_bindings_between(ApiCall& call) {
  read_contents(call, select_between(call.path), [&call](const std::vector<Contents>& all) {
    respond_with_bindings(call, all,
                          [&](const engine::Bind& each) { return is_between(call.path, each); });
  });
}

void show_binding(ApiCall& call) {
  read_contents(call, select_between(call.path), [&call](const std::vector<Contents>& all) {
    call.respond_with_row(describe_binding(*call.vhost, find_binding(call.path, all.front())));
  });
}

void post_binding(ApiCall& call) {
  const PathNames& path = call.path;
  engine::Bind binding =
      read_binding({path.name, path.destination, path.to_exchange}, parse_body(call.body));
  // Relative to the request's path, as RabbitMQ has it.
  const std::string location = fmt::format("{}/{}", percent_encode(path.destination),
                                           percent_encode(properties_key(binding)));
  call.run_all({{call.vhost, std::move(binding)}}, [&call, location](const Answers&) {
    call.responder().respond({.status = 201, .fields = field_line("Location", location)});
  });
}

void delete_binding(ApiCall& call) {
  read_contents(call, select_between(call.path), [&call](const std::vector<Contents>& all) {
    engine::Bind binding = find_binding(call.path, all.front());
    binding.remove = true;
    call.run(std::move(binding));
  });
}

}  // namespace holler::http::management
