#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "broker/app/commands/commands.h"
#include "broker/core/text/text.h"
#include "broker/store/postgres/import.h"
#include "broker/store/sqlite/open.h"

namespace holler::app {

void migrate_store(const Options& options) {
  if (options.store.empty() || options.data.empty()) {
    throw std::runtime_error(
        "migrate needs --data DIR and --store postgres://user:password@host/database");
  }
  const postgres::Imported moved =
      postgres::import_store(options.store, [&](store::ExportTarget& sink) {
        const auto now = std::chrono::floor<core::Duration>(std::chrono::system_clock::now());
        sqlite::export_from_disk({.directory = options.data}, now, sink);
      });
  fmt::print(
      "Copied the store in {} to PostgreSQL:\n"
      "  queues, with those for dead letters: {}\n"
      "  patterns: {}\n"
      "  AMQP definitions: {}\n"
      "  jobs: {}\n"
      "  publish ids: {}\n"
      "  history rules: {}\n"
      "  kept messages: {}, up to seq {}\n"
      "  damaged and set aside: {}\n"
      "Start the brokers with --store. The directory still has all of this, so a broker started "
      "on\n"
      "it would hand out the same jobs.\n",
      core::quote(options.data.string()), moved.queues, moved.patterns, moved.definitions,
      moved.jobs, moved.publish_ids, moved.rules, moved.messages, moved.newest, moved.damaged);
}

void accept_loss(const Options& options) {
  const auto warn = [](std::string_view text) {
    fmt::print(stderr, "hollerd: warning: {}\n", text);
  };
  const std::string fault =
      sqlite::accept_loss({.directory = options.data, .max_disk = options.max_disk, .warn = warn});
  const std::string place = core::quote(options.data.string());
  if (fault.empty()) {
    fmt::print("The store in {} has lost nothing.\n", place);
    return;
  }
  fmt::print(
      "The store in {} {}.\n"
      "The broker will start with what is left. Jobs that were finished in the lost commits are\n"
      "delivered again, and readers of history get a gap.\n",
      place, fault);
}

}  // namespace holler::app
