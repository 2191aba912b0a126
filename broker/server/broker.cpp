#include "broker/server/broker.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

#include "broker/cluster/bridge.h"
#include "broker/server/password_checker.h"
#include "broker/server/shard.h"
#include "broker/server/storage_thread.h"

namespace holler::server {

Broker::Broker(Settings settings, Stores stores, std::vector<session::Protocol> protocols)
    : settings_(std::move(settings)),
      protocols_(std::move(protocols)),
      user_table_(std::make_shared<UserTable>(settings_.access, nullptr)) {
  for (std::size_t index = 0; index < settings_.threads; ++index) {
    shards_.push_back(std::make_unique<Shard>(*this, index, user_table_));
  }
  password_checker_ = std::make_unique<PasswordChecker>(
      shards_.size(), [this](std::size_t shard) { shards_[shard]->channel().wake(); },
      settings_.warn);
  storage_thread_ = std::make_unique<StorageThread>(
      engine::Engine::Setup{
          .open_disk = std::move(stores.open_disk),
          .open_memory = std::move(stores.open_memory),
          .disk_exists = stores.disk_exists,
          .window = settings_.limits.storage_window(),
          .warn = settings_.warn,
          .read_fields = stores.read_fields,
          .memory_limit = settings_.limits.memory_queue_share(),
          .caps = settings_.queue_caps,
          .find_user = [this](std::string_view name) { return find_user(name); },
          .output_room = [this] { return MemoryGuard::room_for_stored_output(*this); },
          .small_output_room = [this] { return MemoryGuard::room_for_small_output(*this); },
          .has_disk_appeared = std::move(stores.has_disk_appeared),
          .are_backlogs_full = [this] { return MemoryGuard::are_backlogs_full(*this); }},
      shards_.size(), [this] {
        for (const auto& shard : shards_) shard->channel().wake();
      });
  if (!settings_.cluster.server) return;
  bridge_ = std::make_unique<cluster::Bridge>(
      cluster::Bridge::Setup{settings_.cluster, settings_.limits, shards_.size(),
                             [this] {
                               for (const auto& shard : shards_) shard->channel().wake();
                             },
                             settings_.warn, settings_.inform, remote_replies_.own_key(),
                             [this](std::uint64_t broker, std::string_view key) {
                               return remote_replies_.learn_key(broker, key);
                             }});
}

Broker::~Broker() = default;

net::Loop& Broker::main_loop() { return shards_.front()->loop(); }

void Broker::serve(net::Descriptor listening_socket, std::string_view protocol_name,
                   const net::TlsContext* tls) {
  const auto found = std::ranges::find(protocols_, protocol_name, &session::Protocol::name);
  if (found == protocols_.end()) throw std::invalid_argument("no protocol has that name");
  const session::Protocol& protocol = *found;
  info_.ports[protocol.name] = net::local_address(listening_socket.get()).port();
  if (tls != nullptr) tls_ = tls;
  listeners_.emplace_back(
      main_loop(), std::move(listening_socket),
      [this, &protocol, tls](net::Descriptor socket) { deal(std::move(socket), protocol, tls); },
      [this](int error) { report_accept_failure(error); });
}

const session::Protocol* Broker::find_websocket(std::string_view path) const {
  const auto found = std::ranges::find_if(protocols_, [&](const session::Protocol& protocol) {
    return protocol.websocket && protocol.websocket->path == path;
  });
  return found == protocols_.end() ? nullptr : &*found;
}

void Broker::deal(net::Descriptor socket, const session::Protocol& protocol,
                  const net::TlsContext* tls) {
  // A task must be copyable.
  const auto arrival = std::make_shared<Arrival>(Arrival{.socket = std::move(socket)});
  const std::size_t index = next_shard_++ % shards_.size();
  const int number = arrival->socket.get();
  const auto [has_room, victim] =
      connection_limit_.accept(arrival->slot, net::peer_address(number).network(), {index, number});
  Shard& first = *shards_.front();
  if (victim) first.connection_setup().evict(*victim);
  if (!has_room) {
    report_full();
    return;
  }
  first.run_on(index, [arrival, &protocol, tls](Shard& shard) {
    shard.connection_setup().receive(arrival, tls, protocol);
  });
}

void Broker::report_full() {
  const Clock::time_point now = Clock::now();
  Clock::time_point next = next_full_warning_;
  if (now < next ||
      !next_full_warning_.compare_exchange_strong(next, now + std::chrono::minutes(1))) {
    return;
  }
  settings_.warn(fmt::format(
      "there are {} connections, so those without a login give way, and then it is refusing new "
      "clients; raise --max-connections",
      settings_.max_connections));
}

void Broker::report_accept_failure(int error) {
  // Descriptors are a cap on connections too.
  if (error == EMFILE) {
    for (const auto& victim : connection_limit_.evict_some())
      shards_.front()->connection_setup().evict(victim);
  }
  const Clock::time_point now = Clock::now();
  if (last_accept_warning_ && now - *last_accept_warning_ < std::chrono::minutes(1)) return;
  last_accept_warning_ = now;
  if (error != EMFILE) {
    settings_.warn("cannot accept connections: " + std::generic_category().message(error));
    return;
  }
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  settings_.warn(
      fmt::format("out of file descriptors: the limit is {}. New clients wait until others leave; "
                  "raise the hard limit (ulimit -Hn) to hold more",
                  limit.rlim_cur));
}

void Broker::run() {
  std::vector<std::jthread> threads;
  for (std::size_t index = 1; index < shards_.size(); ++index) {
    threads.emplace_back([&shard = *shards_[index]] { shard.run(); });
  }
  shards_.front()->run();
}

void Broker::stop() {
  if (shards_.front()->stopping()) return;
  listeners_.clear();
  shards_.front()->run_everywhere([](Shard& shard) { shard.stop(); });
}

std::shared_ptr<const core::User> Broker::find_user(std::string_view name) {
  const std::scoped_lock lock(user_table_mutex_);
  const Account* pass = user_table_->find(name);
  return pass == nullptr ? nullptr : std::shared_ptr<const core::User>(user_table_, &pass->user);
}

void Broker::set_access(core::Access access) {
  {
    const std::scoped_lock lock(user_table_mutex_);
    user_table_ = std::make_shared<UserTable>(std::move(access), user_table_.get());
  }
  storage_thread_->reload_rights();
  shards_.front()->run_everywhere(
      [roster = user_table_](Shard& shard) { shard.authenticator().replace_user_table(roster); });
  // So that it holds on every shard by the time that the caller says so.
  shards_.front()->channel().hand_over();
}

std::chrono::seconds Broker::uptime() const {
  return std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_);
}

std::vector<Statistic> Broker::statistics() const {
  static constexpr auto kCounters = std::to_array<std::pair<std::string_view, Counter Stats::*>>({
      {"connections", &Stats::connections},
      {"connections_total", &Stats::connections_total},
      {"subscriptions", &Stats::subscriptions},
      {"messages_in", &Stats::messages_in},
      {"messages_out", &Stats::messages_out},
      {"bytes_in", &Stats::bytes_in},
      {"bytes_out", &Stats::bytes_out},
      {"paused_publishers", &Stats::paused_publishers},
      {"slow_consumers", &Stats::slow_consumers},
      {"login_failures", &Stats::login_failures},
      {"memory_input", &Stats::memory_input},
      {"memory_backlog", &Stats::memory_backlog},
      {"memory_subscriptions", &Stats::memory_subscriptions},
  });
  std::vector<Statistic> all;
  for (const auto& [name, counter] : kCounters) {
    std::uint64_t sum = 0;
    for (const auto& shard : shards_) sum += (shard->stats().*counter).get();
    if (counter == &Stats::memory_backlog) sum += shared_encodings_.memory_used();
    all.push_back({name, sum});
  }
  const engine::Engine::Status storage = storage_thread_->status();
  all.push_back({"queues", storage.queues});
  all.push_back({"jobs_held", storage.jobs_held});
  all.push_back({"damaged_messages", storage.damaged_messages});
  all.push_back({"storage_healthy", storage.healthy ? 1U : 0U});
  if (bridge_) {
    all.push_back({"cluster_connected", bridge_->is_connected() ? 1U : 0U});
    all.push_back({"cluster_gaps", bridge_->gaps()});
    all.push_back({"cluster_jobs_lost", shards_.front()->stats().cluster_jobs_lost.get()});
  }
  if (tls_ != nullptr) {
    const std::chrono::seconds expiry = tls_->identity().expiry.time_since_epoch();
    all.push_back({"tls_certificate_expiry", static_cast<std::uint64_t>(expiry.count())});
  }
  all.push_back({"uptime_seconds", static_cast<std::uint64_t>(uptime().count())});
  all.push_back({"threads", shards_.size()});
  return all;
}

}  // namespace holler::server
