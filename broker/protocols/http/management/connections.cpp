#include <fmt/format.h>
#include <algorithm>
#include <memory>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

struct Connection {
  const core::Namespace* vhost;
  session::ConnectionInfo info;
};

struct Survey {
  std::size_t unanswered = 0;
  std::function<void(const std::vector<Connection>&)> done;
  std::vector<Connection> found;
  core::Refusal refusal;
};

// Finds the connections of ApiCall::vhosts() on all brokers, but for the one that asks.
void survey_connections(ApiCall& call, std::function<void(const std::vector<Connection>&)> done) {
  const std::vector<const core::Namespace*> vhosts = call.vhosts();
  const auto survey = std::make_shared<Survey>(Survey{vhosts.size(), std::move(done)});
  const auto add = [self = call.shared_from_this(), survey](
                       const core::Namespace* vhost, const session::ConnectionListing& listing) {
    session::SessionContext& context = self->context();
    if (listing.refusal) survey->refusal = listing.refusal;
    for (const session::ConnectionInfo& info : listing.rows) {
      const bool is_here = info.broker == 0 || info.broker == context.broker().id_in_cluster;
      const bool is_caller = is_here && info.id == context.storage().client_id();
      if (info.admitted && !is_caller) survey->found.push_back({vhost, info});
    }
    if (--survey->unanswered > 0) return;
    self->guard([&] {
      reject_if(survey->refusal);
      survey->done(survey->found);
    });
  };
  for (const core::Namespace* vhost : vhosts) {
    call.context().admin().list_connections_in(*vhost, session::kAllBrokers,
                                               std::bind_front(add, vhost));
  }
}

void survey_in_turn(ApiCall& call, std::function<void(const std::vector<Connection>&)> done) {
  call.in_turn(Turn::Kind::kListing,
               [&call, done = std::move(done)] { survey_connections(call, done); });
}

std::string connection_name(const session::ConnectionInfo& info) {
  return fmt::format("{} -> {:x}.{}", info.address, info.broker, info.id);
}

const Connection& find_connection(const std::vector<Connection>& all, std::string_view name) {
  const auto found = std::ranges::find_if(
      all, [&](const Connection& each) { return connection_name(each.info) == name; });
  if (found == all.end()) reject_as_missing();
  return *found;
}

Tree describe_connection(const Connection& connection) {
  const session::ConnectionInfo& info = connection.info;
  Tree row{{"name", connection_name(info)},
           {"vhost", connection.vhost->name},
           {"user", info.user},
           {"protocol", info.protocol == "amqp" ? "AMQP 0-9-1" : info.protocol},
           {"state", info.paused ? "flow" : "running"},
           {"client_properties", Tree::object()}};
  if (!info.name.empty()) {
    row["user_provided_name"] = info.name;
    row["client_properties"]["connection_name"] = info.name;
  }
  const std::string_view address = info.address;
  const std::size_t colon = address.rfind(':');
  const auto port = core::parse_number(address.substr(colon + 1));
  if (colon != std::string_view::npos && port) {
    row["peer_host"] =
        address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
    row["peer_port"] = *port;
  }
  return row;
}

}  // namespace

void list_connections(ApiCall& call) {
  survey_in_turn(call, [&call](const std::vector<Connection>& all) {
    std::vector<std::string> names;
    names.reserve(all.size());
    for (const Connection& each : all) names.push_back(connection_name(each.info));
    call.respond_with_list(Rows{all.size(),
                                [&](std::size_t row) { return std::string_view(names[row]); },
                                [&](std::size_t row) { return describe_connection(all[row]); }});
  });
}

void show_connection(ApiCall& call) {
  survey_in_turn(call, [&call](const std::vector<Connection>& all) {
    call.respond_with_row(describe_connection(find_connection(all, call.path.name)));
  });
}

void close_connection(ApiCall& call) {
  reject_if(auth::permit_admin(call.user(), "disconnect others"));
  survey_in_turn(call, [&call](const std::vector<Connection>& all) {
    const auto& [vhost, info] = find_connection(all, call.path.name);
    call.context().admin().kick_in(*vhost, info.broker == 0 ? session::kThisBroker : info.broker,
                                   info.id,
                                   [self = call.shared_from_this()](const core::Refusal& refusal) {
                                     refusal ? self->refuse(*refusal) : self->respond_empty(204);
                                   });
  });
}

}  // namespace holler::http::management
