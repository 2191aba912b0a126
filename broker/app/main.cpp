#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "broker/app/command_line.h"
#include "broker/app/exposure.h"
#include "broker/app/host.h"
#include "broker/app/log.h"
#include "broker/app/migrate.h"
#include "broker/app/options.h"
#include "broker/app/password_input.h"
#include "broker/app/reloader.h"
#include "broker/app/setting.h"
#include "broker/cluster/client_tls.h"
#include "broker/core/text/text.h"
#include "broker/net/descriptor_records.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/net/tls/tls_watch.h"
#include "broker/protocols/amqp/protocol.h"
#include "broker/protocols/frame/protocol.h"
#include "broker/protocols/http/protocol.h"
#include "broker/protocols/line/protocol.h"
#include "broker/server/broker.h"
#include "broker/server/password.h"
#include "broker/store/postgres/home.h"
#include "broker/store/postgres/open.h"
#include "broker/store/sqlite/directory.h"
#include "broker/store/sqlite/open.h"
#include "proto/protobuf_log.h"

namespace holler::app {
namespace {

struct OpenPort {
  const Service* service;
  std::vector<net::Descriptor> sockets;
  net::Address address;
};

OpenPort open_port(const Service& service, std::uint16_t number, const Options& options,
                   const std::vector<net::Address>& addresses) {
  try {
    OpenPort port{&service, net::listen_on(addresses, number)};
    port.address = net::local_address(port.sockets.front().get());
    return port;
  } catch (const std::system_error& error) {
    const bool blame_host = error.code() == std::errc::address_not_available ||
                            error.code() == std::errc::address_family_not_supported;
    throw std::runtime_error(fmt::format(
        "cannot listen on port {} of {}: {}; choose another with {}", number, options.host,
        error.code().message(), flag_for(blame_host ? "host" : service.key)));
  }
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

// It trusts the broker's own certificate file, so it verifies whoever has signed that.
std::string secure_telnet(const net::Address& address, const Options& options) {
  const std::string host =
      address.is_any() || options.host == "127.0.0.1" ? "localhost" : options.host;
  const bool is_ipv6 = host.find(':') != std::string::npos;
  const bool is_ip = is_ipv6 || host.find_first_not_of("0123456789.") == std::string::npos;
  return fmt::format(
      "openssl s_client -quiet -verify_return_error -verify_{} {} -partial_chain -CAfile {} "
      "-connect {}:{}",
      is_ip ? "ip" : "hostname", host,
      shell_word(std::filesystem::absolute(options.tls.certificate).string()),
      is_ipv6 ? shell_word("[" + host + "]") : host, address.port());
}

// The line for people comes last, and so tells a script that all is ready.
void announce(const std::vector<OpenPort>& ports, const Options& options, Log& log) {
  std::string ready;
  for (const OpenPort& port : ports) {
    const bool secure = options.tls.covers(*port.service);
    const std::string place = port.address.text() + (secure ? " with TLS" : "");
    if (port.service->name != "lines") {
      log.info(fmt::format("{} on {}", port.service->name, place));
      continue;
    }
    const std::string host = port.address.is_any() ? "localhost" : options.host;
    ready = fmt::format("hollerd {} listening on {} - connect with: {}", HOLLER_VERSION, place,
                        secure ? secure_telnet(port.address, options)
                               : fmt::format("telnet {} {}", host, port.address.port()));
  }
  if (!ready.empty()) log.info(ready);
}

// A directory that cannot be looked at may hold queues, as may one behind a link to a disk that is
// not mounted. Starting without them would confirm publishes that they never get. Opening such a
// directory fails, and says why.
bool is_yet_to_be_made(const std::filesystem::path& directory) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  for (fs::path path = directory; path.has_relative_path(); path = path.parent_path()) {
    if (fs::status(path, unreachable).type() != fs::file_type::not_found) return path != directory;
    if (fs::is_symlink(path, unreachable)) return false;
  }
  return !fs::exists(directory, unreachable);
}

server::Stores stores_for(const Options& options, Log& log) {
  const bool missing = is_yet_to_be_made(options.data);
  std::error_code unreachable;
  // Queues on one broker's disk would silently miss what the others take.
  const bool clustered = options.settings.cluster.server.has_value();
  if (clustered && !missing && !std::filesystem::is_empty(options.data, unreachable)) {
    log.warn(fmt::format("what is stored in {} is not used, because a cluster needs --store",
                         core::quote(options.data.string())));
  }
  return {
      .open_disk =
          [&, clustered] {
            if (clustered) {
              throw store::StoreError(
                  store::StoreError::Kind::kUndone,
                  "in a cluster, durable queues and history need a shared store; start the brokers "
                  "with --store postgres://..., or use a queue in memory");
            }
            if (options.data.empty()) {
              throw store::StoreError(
                  store::StoreError::Kind::kUndone,
                  "there is no home directory; start the broker with --data DIR");
            }
            std::error_code ignored;
            const bool is_new =
                !std::filesystem::exists(options.data / sqlite::kStoreFile, ignored);
            auto store = sqlite::open_on_disk({.directory = options.data,
                                               .max_disk = options.max_disk,
                                               .warn = options.settings.warn});
            log.info(fmt::format("queues and history are in {}{}",
                                 core::quote(options.data.string()),
                                 is_new ? ", in a new store" : ""));
            return store;
          },
      .open_memory =
          [&] { return sqlite::open_in_memory(options.settings.limits.memory_queue_share()); },
      .disk_exists = !missing && !clustered,
      .read_fields = amqp::fields_reader(),
      .has_disk_appeared =
          [&, is_anothers = false, clustered]() mutable {
            std::error_code ignored;
            if (clustered || is_anothers || options.data.empty() ||
                !std::filesystem::exists(options.data / sqlite::kStoreFile, ignored)) {
              return false;
            }
            // The refusal is logged once. To try on would take the store when that broker restarts.
            is_anothers = sqlite::is_in_use(options.data);
            return true;
          },
  };
}

server::Stores shared_stores_for(const Options& options, Log& log) {
  std::error_code ignored;
  if (std::filesystem::exists(options.data / sqlite::kStoreFile, ignored)) {
    log.warn(fmt::format("what is stored in {} is not used with --store; hollerd migrate moves it",
                         core::quote(options.data.string())));
  }
  return {
      .open_disk =
          [&] {
            auto store = postgres::open({.url = options.store,
                                         .max_bytes = options.max_disk,
                                         .lease = options.store_lease,
                                         .warn = options.settings.warn});
            log.info("queues and history are in PostgreSQL");
            return store;
          },
      .open_memory =
          [&] { return sqlite::open_in_memory(options.settings.limits.memory_queue_share()); },
      .disk_exists = true,
      .read_fields = amqp::fields_reader(),
  };
}

// What can be known to be good without opening a port or the data directory.
struct Preflight {
  explicit Preflight(const Options& options)
      : addresses(net::resolve(options.host)), warnings(check_exposure(options, addresses)) {
    add(options.warnings);
    if (!options.tls.certificate.empty()) {
      tls = std::make_unique<net::TlsContext>(options.tls);
      add(tls->identity().warnings);
    }
    if (const auto& server = options.settings.cluster.server; server && server->secure) {
      add(cluster::ClientTls(options.settings.cluster).warnings());
    }
  }

  void add(const std::vector<std::string>& more) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }

  std::vector<net::Address> addresses;
  std::vector<std::string> warnings;
  std::unique_ptr<net::TlsContext> tls;
};

void serve(const Sources& sources, const Options& loaded, Log& log) {
  raise_descriptor_limit();
  net::keep_descriptor_records_apart();
  std::signal(SIGPIPE, SIG_IGN);
  // Or any client could fill the log, by sending strings that are not UTF-8.
  wire::silence_protobuf_log();

  Preflight preflight(loaded);
  Options options = loaded;
  std::vector<OpenPort> ports;
  for (const Service& service : kServices) {
    std::optional<std::uint16_t>& number = options.settings.ports.*service.port;
    if (!number) continue;
    ports.push_back(open_port(service, *number, options, preflight.addresses));
    number = ports.back().address.port();
    options.http.ports.push_back({std::string(service.name), *number, options.tls.covers(service)});
  }

  options.settings.warn = [&log](std::string_view text) { log.warn(text); };
  options.settings.inform = [&log](std::string_view text) { log.info(text); };
  options.settings.cluster.are_properties = amqp::are_properties;
  server::Broker broker(
      options.settings,
      options.store.empty() ? stores_for(options, log) : shared_stores_for(options, log),
      {line::protocol(), frame::protocol(), http::protocol(options.http), amqp::protocol()});
  for (OpenPort& port : ports) {
    const net::TlsContext* tls = options.tls.covers(*port.service) ? preflight.tls.get() : nullptr;
    for (auto& socket : port.sockets) broker.serve(std::move(socket), port.service->name, tls);
  }

  const auto stop = [&] {
    log.info("stopping");
    broker.stop();
  };
  // libevent puts these back when the watches end. One more signal must not cut short the last
  // commit, or what is still being passed to the cluster.
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, SIG_IGN);
  net::Timer drained(broker.main_loop(), stop);
  const net::SignalWatch on_terminate(broker.main_loop(), SIGTERM, [&] {
    if (broker.is_draining() || options.drain_time == core::Duration::zero()) {
      stop();
      return;
    }
    broker.begin_drain();
    log.info("draining for " + core::format_duration(options.drain_time));
    drained.start(options.drain_time);
  });
  const net::SignalWatch on_interrupt(broker.main_loop(), SIGINT, stop);
  Reloader reloader({sources, loaded, preflight.addresses, preflight.tls.get()}, broker, log);
  std::optional<net::TlsWatch> tls_watch;
  if (preflight.tls) {
    tls_watch.emplace(*preflight.tls, options.settings.inform, options.settings.warn);
  }

  for (const std::string& note : options.notes) log.info(note);
  for (const std::string& warning : preflight.warnings) log.warn(warning);
  if (!sources.file.empty()) {
    log.info(fmt::format("read {}: {}", core::quote(sources.file.string()),
                         describe(options.settings.access)));
  }
  announce(ports, options, log);
  broker.run();
}

int run_broker(const Sources& sources) {
  Reloader::defer_signal();
  const Options options = load_options(sources);
  Log log(options.log);
  try {
    serve(sources, options, log);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    if (options.log.format == LogFormat::kText) throw;
    log.error(error.what());
    return EXIT_FAILURE;
  }
}

void check_config(const Sources& sources) {
  const Options options = load_options(sources);
  for (const std::string& note : options.notes) fmt::print("{}\n", note);
  for (const std::string& warning : Preflight(options).warnings) {
    fmt::print(stderr, "hollerd: warning: {}\n", warning);
  }
  fmt::print("{}: {}\n",
             sources.file.empty() ? "no --config file is named, and the other settings are good"
                                  : core::quote(sources.file.string()) + " is good",
             describe(options.settings.access));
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

int run(const CommandLine& line) {
  using Action = CommandLine::Action;
  postgres::ignore_unreadable_home();
  if (line.action == Action::kServe) return run_broker(line.sources);
  if (line.action == Action::kCheckConfig) check_config(line.sources);
  if (line.action == Action::kMigrate) migrate_store(load_options(line.sources));
  if (line.action == Action::kAcceptLoss) accept_loss(load_options(line.sources));
  if (line.action == Action::kHashPassword) {
    fmt::print("{}\n", server::hash_password(read_new_password()));
  }
  return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace holler::app

int main(int argc, char** argv) {
  try {
    return holler::app::run(holler::app::read_command_line(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hollerd: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
