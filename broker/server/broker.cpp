#include "broker/server/broker.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "broker/server/shard.h"

namespace holler::server {
namespace {

constexpr core::Duration kHeldJobsInterval{20};
// Clients get this long to read their backlogs, even if held jobs have used up the timeout.
constexpr core::Duration kMinLinger = std::chrono::seconds(1);

}  // namespace

Broker::Broker(Settings settings, Stores stores, std::vector<session::Protocol> protocols)
    : context_(std::move(settings), std::move(stores), std::move(protocols)) {
  context_.info.id_in_cluster = context_.id_in_cluster;
  for (ShardContext& shard : context_.shards) {
    shards_.push_back(std::make_unique<Shard>(shard, context_, shards_));
  }
}

Broker::~Broker() = default;

void Broker::serve(net::Descriptor listening_socket, std::string_view protocol_name,
                   const net::TlsContext* tls) {
  const auto protocol =
      std::ranges::find(context_.protocols, protocol_name, &session::Protocol::name);
  if (protocol == context_.protocols.end()) {
    throw std::invalid_argument("no protocol has that name");
  }
  context_.info.ports[protocol->name] = net::local_address(listening_socket.get()).port();
  if (tls != nullptr) context_.tls = tls;
  (protocol->settles_on_new_connections ? lasting_listeners_ : listeners_)
      .emplace_back(
          main_loop(), std::move(listening_socket),
          [this, protocol, tls](net::Descriptor socket) {
            accept(std::move(socket), *protocol, tls);
          },
          [this](int error) { report_accept_failure(error); });
}

void Broker::accept(net::Descriptor socket, const session::Protocol& protocol,
                    const net::TlsContext* tls) {
  // Shared, because a task must be copyable.
  const auto accepted =
      std::make_shared<AcceptedSocket>(AcceptedSocket{.socket = std::move(socket)});
  const std::size_t shard = next_shard_++ % shards_.size();
  const int number = accepted->socket.get();
  const auto [has_room, victim] = context_.connection_limit.accept(
      accepted->slot, net::peer_address(number).network(), {shard, number});
  if (victim) first_shard().services().clients.evict(*victim);
  if (has_room) {
    first_shard().assign(shard, accepted, tls, protocol);
  } else {
    context_.connection_limit.warn_full();
  }
}

void Broker::report_accept_failure(int error) {
  // Descriptors are a cap on connections too.
  if (error == EMFILE) {
    for (const auto& victim : context_.connection_limit.evict_some()) {
      first_shard().services().clients.evict(victim);
    }
  }
  const auto now = std::chrono::steady_clock::now();
  if (now < next_accept_warning_) return;
  next_accept_warning_ = now + std::chrono::minutes(1);
  if (error != EMFILE) {
    context_.settings.warn("cannot accept connections: " + std::generic_category().message(error));
    return;
  }
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  context_.settings.warn(
      fmt::format("out of file descriptors: the limit is {}. New clients wait until others leave; "
                  "raise the hard limit (ulimit -Hn) to hold more",
                  limit.rlim_cur));
}

void Broker::record_statistics() {
  context_.statistics_history.add(context_.statistics().figures);
  statistics_timer_.start(StatisticsHistory::kInterval);
}

void Broker::run() {
  record_statistics();
  std::vector<std::jthread> threads;
  for (std::size_t index = 1; index < shards_.size(); ++index) {
    threads.emplace_back([&shard = *shards_[index]] { shard.run(); });
  }
  first_shard().run();
  threads.clear();
  if (context_.bridge && !context_.engine_runner.hand_over(context_.settings.shutdown_timeout)) {
    context_.settings.warn(
        "stopping before the other brokers have all that is in this one's queues in memory; raise "
        "--shutdown-timeout");
  }
}

bool Broker::begin_drain(core::Duration time) {
  if (stop_deadline_ || context_.is_draining.exchange(true)) return false;
  first_shard().services().clients.begin_drain(std::chrono::steady_clock::now() + time);
  return true;
}

void Broker::stop() {
  if (stop_deadline_) {
    close_clients();
    return;
  }
  listeners_.clear();
  context_.is_draining = true;
  context_.is_stopping = true;
  stop_deadline_ = std::chrono::steady_clock::now() + context_.settings.shutdown_timeout;
  held_jobs_deadline_.start(context_.settings.shutdown_timeout);
  await_held_jobs();
}

// If it were taken back while it still runs, the next job with its key would run beside it.
void Broker::await_held_jobs() {
  first_shard().services().storage.submit_for_shard(
      engine::BeginStop(), [this](const engine::Answer& held) {
        if (!held_jobs_deadline_.running()) return;
        if (held.count == 0) {
          close_clients();
          return;
        }
        if (!std::exchange(has_logged_held_jobs_, true)) {
          context_.settings.inform(
              fmt::format("waiting up to {} for held jobs to be settled: {}",
                          core::format_duration(context_.settings.shutdown_timeout), held.count));
        }
        held_jobs_timer_.start(kHeldJobsInterval);
      });
}

void Broker::close_clients() {
  held_jobs_timer_.stop();
  held_jobs_deadline_.stop();
  lasting_listeners_.clear();
  first_shard().services().storage.submit_for_shard(
      engine::BeginStop{.returns_detached_jobs = true}, [](const engine::Answer&) {});
  if (context_.bridge) context_.bridge->stop_serving();
  const auto left =
      std::chrono::ceil<core::Duration>(*stop_deadline_ - std::chrono::steady_clock::now());
  first_shard().stop_all(std::max(left, std::min(kMinLinger, context_.settings.shutdown_timeout)));
}

void Broker::set_accepting(bool is_accepting) {
  for (net::Listener& listener : listeners_) listener.set_accepting(is_accepting);
  for (net::Listener& listener : lasting_listeners_) listener.set_accepting(is_accepting);
}

void Broker::submit(core::NamespaceIndex ns, engine::Command command,
                    session::AnswerCallback on_answer) {
  if (stop_deadline_) return;
  first_shard().services().storage.submit_for_shard(std::move(command), std::move(on_answer), ns);
}

void Broker::set_access(auth::Access access) {
  context_.namespaces->declare(access.namespaces);
  context_.users.replace(std::move(access));
  context_.engine_runner.reload_rights();
  first_shard().replace_users_everywhere(context_.users.get());
}

}  // namespace holler::server
