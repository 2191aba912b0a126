#include "broker/app/stores.h"

#include <fmt/format.h>

#include <filesystem>
#include <system_error>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/protocol.h"
#include "broker/store/postgres/open.h"
#include "broker/store/sqlite/files/directory.h"
#include "broker/store/sqlite/open.h"

namespace holler::app {
namespace {

// False for a directory that is unreadable, or behind a link to an unmounted disk. It may hold
// queues, and starting without them would confirm publishes that they never get. Opening it then
// fails, with the reason.
bool is_certainly_missing(const std::filesystem::path& directory) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  for (fs::path path = directory; path.has_relative_path(); path = path.parent_path()) {
    if (fs::status(path, unreachable).type() != fs::file_type::not_found) return path != directory;
    if (fs::is_symlink(path, unreachable)) return false;
  }
  return !fs::exists(directory, unreachable);
}

bool has_store_file(const Options& options) {
  std::error_code ignored;
  return std::filesystem::exists(options.data / sqlite::kStoreFile, ignored);
}

std::unique_ptr<store::Store> open_sqlite(const Options& options, Log& log) {
  if (options.settings.cluster.server) {
    throw store::StoreError(
        store::StoreError::Kind::kUndone,
        "in a cluster, durable queues and history need a shared store; start the "
        "brokers with --store postgres://..., or use a queue in memory");
  }
  if (options.data.empty()) {
    throw store::StoreError(store::StoreError::Kind::kUndone,
                            "there is no home directory; start the broker with --data DIR");
  }
  const bool is_new = !has_store_file(options);
  auto store = sqlite::open_on_disk(
      {.directory = options.data, .max_disk = options.max_disk, .warn = options.settings.warn});
  log.info(fmt::format("queues and history are in {}{}", core::quote(options.data.string()),
                       is_new ? ", in a new store" : ""));
  return store;
}

server::Stores local_stores(const Options& options, Log& log) {
  const bool missing = is_certainly_missing(options.data);
  std::error_code unreachable;
  // Queues on one broker's disk would silently miss messages published on the others.
  const bool clustered = options.settings.cluster.server.has_value();
  if (clustered && !missing && !std::filesystem::is_empty(options.data, unreachable)) {
    log.warn(fmt::format("what is stored in {} is not used, because a cluster needs --store",
                         core::quote(options.data.string())));
  }
  const auto has_appeared = [&, used_by_another_broker = false, clustered]() mutable {
    if (clustered || used_by_another_broker || options.data.empty() || !has_store_file(options)) {
      return false;
    }
    // If another broker has the store, try to open it only once, which logs the refusal. Retrying
    // would take over the store while that broker restarts.
    used_by_another_broker = sqlite::is_in_use(options.data);
    return true;
  };
  return {.open_durable = [&] { return open_sqlite(options, log); },
          .durable_store_exists = !missing && !clustered,
          .has_durable_store_appeared = has_appeared};
}

server::Stores shared_stores(const Options& options, Log& log) {
  if (has_store_file(options)) {
    log.warn(fmt::format("what is stored in {} is not used with --store; hollerd migrate moves it",
                         core::quote(options.data.string())));
  }
  const auto open = [&] {
    auto store = postgres::open({.url = options.store,
                                 .max_bytes = options.max_disk,
                                 .lease = options.store_lease,
                                 .warn = options.settings.warn});
    log.info("queues and history are in PostgreSQL");
    return store;
  };
  return {.open_durable = open, .durable_store_exists = true};
}

}  // namespace

server::Stores stores_for(const Options& options, Log& log) {
  server::Stores stores =
      options.store.empty() ? local_stores(options, log) : shared_stores(options, log);
  stores.open_memory = [&] {
    const core::Limits& limits = options.settings.limits;
    return sqlite::open_in_memory(limits.memory_queue_share(), limits.publish_id_share());
  };
  stores.read_fields = amqp::fields_reader();
  return stores;
}

}  // namespace holler::app
