#include "broker/server/broker.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <cerrno>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "broker/cluster/bridge.h"
#include "broker/engine/engine_runner.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

ShardContexts make_contexts(const Settings& settings) {
  HeapTrimmer::configure_allocator();
  ShardContexts contexts;
  for (std::size_t index = 0; index < settings.threads; ++index) {
    contexts.emplace_back(settings, index);
  }
  return contexts;
}

}  // namespace

Broker::Broker(Settings settings, Stores stores, std::vector<session::Protocol> protocols)
    : settings_(std::move(settings)),
      protocols_(std::move(protocols)),
      contexts_(make_contexts(settings_)),
      users_(std::make_shared<auth::UserTable>(settings_.access, nullptr)),
      password_checker_(
          settings_.threads, [this](std::size_t shard) { contexts_[shard].waker.wake(); },
          settings_.warn),
      engine_(start_storage(std::move(stores))),
      bridge_(start_bridge()),
      status_(contexts_, memory_, *engine_, bridge_.get()) {
  const Shard::Shared shared{shards_,      contexts_,       protocols_,        info_,
                             status_,      memory_,         connection_limit_, input_permits_,
                             encodings_,   remote_replies_, password_checker_, *engine_,
                             bridge_.get()};
  for (ShardContext& context : contexts_) {
    shards_.push_back(std::make_unique<Shard>(context, shared, users_));
  }
}

Broker::~Broker() = default;

std::unique_ptr<engine::EngineRunner> Broker::start_storage(Stores stores) {
  return std::make_unique<engine::EngineRunner>(
      engine::Engine::Setup{
          .open_disk = std::move(stores.open_disk),
          .open_memory = std::move(stores.open_memory),
          .disk_exists = stores.disk_exists,
          .has_disk_appeared = std::move(stores.has_disk_appeared),
          .window = settings_.limits.storage_window(),
          .memory_limit = settings_.limits.memory_queue_share(),
          .caps = settings_.queue_caps,
          .warn = settings_.warn,
          .read_fields = stores.read_fields,
          .find_user = [this](std::string_view name) { return find_user(name); },
          .output_room = [this] { return memory_.room_for_stored_output(); },
          .small_output_room = [this] { return memory_.room_for_small_output(); },
          .are_backlogs_full = [this] { return memory_.are_backlogs_full(); },
          .report_id_memory = [this](std::size_t bytes) { return memory_.set_id_memory(bytes); }},
      settings_.threads, [this] { wake_all(contexts_); });
}

std::unique_ptr<cluster::Bridge> Broker::start_bridge() {
  if (!settings_.cluster.server) return nullptr;
  return std::make_unique<cluster::Bridge>(cluster::Bridge::Setup{
      settings_.cluster, settings_.limits, settings_.threads, [this] { wake_all(contexts_); },
      settings_.warn, settings_.inform, remote_replies_.own_key(),
      [this](std::uint64_t broker, std::string_view key) {
        return remote_replies_.learn_key(broker, key);
      }});
}

void Broker::serve(net::Descriptor listening_socket, std::string_view protocol_name,
                   const net::TlsContext* tls) {
  const auto protocol = std::ranges::find(protocols_, protocol_name, &session::Protocol::name);
  if (protocol == protocols_.end()) throw std::invalid_argument("no protocol has that name");
  info_.ports[protocol->name] = net::local_address(listening_socket.get()).port();
  if (tls != nullptr) status_.set_tls(*tls);
  listeners_.emplace_back(
      main_loop(), std::move(listening_socket),
      [this, protocol, tls](net::Descriptor socket) { accept(std::move(socket), *protocol, tls); },
      [this](int error) { report_accept_failure(error); });
}

void Broker::accept(net::Descriptor socket, const session::Protocol& protocol,
                    const net::TlsContext* tls) {
  // Shared, because a task must be copyable.
  const auto accepted =
      std::make_shared<AcceptedSocket>(AcceptedSocket{.socket = std::move(socket)});
  const std::size_t shard = next_shard_++ % shards_.size();
  const int number = accepted->socket.get();
  const auto [has_room, victim] = connection_limit_.accept(
      accepted->slot, net::peer_address(number).network(), {shard, number});
  if (victim) first_shard().evict(*victim);
  if (has_room) {
    first_shard().assign(shard, accepted, tls, protocol);
  } else {
    connection_limit_.warn_full();
  }
}

void Broker::report_accept_failure(int error) {
  // Descriptors are a cap on connections too.
  if (error == EMFILE) {
    for (const auto& victim : connection_limit_.evict_some()) first_shard().evict(victim);
  }
  const auto now = std::chrono::steady_clock::now();
  if (now < next_accept_warning_) return;
  next_accept_warning_ = now + std::chrono::minutes(1);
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
  first_shard().run();
}

void Broker::stop() {
  listeners_.clear();
  first_shard().stop_all();
}

std::shared_ptr<const core::User> Broker::find_user(std::string_view name) {
  const std::scoped_lock lock(users_mutex_);
  const auth::Account* account = users_->find(name);
  return account == nullptr ? nullptr : std::shared_ptr<const core::User>(users_, account);
}

void Broker::set_access(core::Access access) {
  {
    const std::scoped_lock lock(users_mutex_);
    users_ = std::make_shared<auth::UserTable>(std::move(access), users_.get());
  }
  engine_->reload_rights();
  first_shard().replace_users_everywhere(users_);
}

}  // namespace holler::server
