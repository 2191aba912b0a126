#pragma once

#include <functional>
#include <vector>

#include "broker/protocols/http/management/api_call.h"

namespace holler::http::management {

// Each of these runs one route, and responds at once or later. It may throw a Rejection instead.

void list_queues(ApiCall& call);
void show_queue(ApiCall& call);
void put_queue(ApiCall& call);
void delete_queue(ApiCall& call);
void purge_queue(ApiCall& call);
void list_consumers(ApiCall& call);

void list_exchanges(ApiCall& call);
void show_exchange(ApiCall& call);
void put_exchange(ApiCall& call);
void delete_exchange(ApiCall& call);
void publish(ApiCall& call);

void list_bindings(ApiCall& call);
void list_bindings_of_queue(ApiCall& call);
void list_bindings_from_exchange(ApiCall& call);
void list_bindings_to_exchange(ApiCall& call);
void list_bindings_between(ApiCall& call);
void show_binding(ApiCall& call);
void post_binding(ApiCall& call);
void delete_binding(ApiCall& call);

void list_connections(ApiCall& call);
void show_connection(ApiCall& call);
void close_connection(ApiCall& call);

void list_vhosts(ApiCall& call);
void show_vhost(ApiCall& call);
void put_vhost(ApiCall& call);
// Throws a Rejection unless the user belongs to it, or the broker has no users and makes it.
void ensure_vhost(ApiCall& call, std::string_view name);

void show_overview(ApiCall& call);
void show_user(ApiCall& call);
void list_nodes(ApiCall& call);
void test_aliveness(ApiCall& call);

void export_definitions(ApiCall& call);
void import_definitions(ApiCall& call);

}  // namespace holler::http::management
