#include <fmt/core.h>
#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "broker/app/host.h"
#include "broker/app/log.h"
#include "broker/app/options.h"
#include "broker/core/text.h"
#include "broker/net/descriptor_records.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/protocols/frame/make_session.h"
#include "broker/protocols/line/make_session.h"
#include "broker/runtime/broker.h"
#include "broker/store/sqlite/open.h"

namespace holler::app {
namespace {

struct Port {
  std::vector<net::Descriptor> sockets;
  net::Address address;
};

std::vector<net::Address> permitted_addresses(const Options& options) {
  std::vector<net::Address> addresses = net::resolve(options.host);
  if (!options.allow_anonymous && !std::ranges::all_of(addresses, &net::Address::is_loopback)) {
    throw std::runtime_error(
        fmt::format("{} is not a loopback address, so anyone who reaches it could read and publish "
                    "everything; add --allow-anonymous if that is what you want",
                    options.host));
  }
  return addresses;
}

Port open_port(const Options& options, std::optional<std::uint16_t>& number,
               std::string_view flag) {
  if (!number) return {};
  try {
    Port port{net::listen_on(permitted_addresses(options), *number)};
    port.address = net::local_address(port.sockets.front().get());
    number = port.address.port();
    return port;
  } catch (const std::system_error& error) {
    const bool blame_host = error.code() == std::errc::address_not_available ||
                            error.code() == std::errc::address_family_not_supported;
    throw std::runtime_error(
        fmt::format("cannot listen on port {} of {}: {}; choose another with {}", *number,
                    options.host, error.code().message(), blame_host ? "--host" : flag));
  }
}

runtime::Stores stores_for(const Options& options, Log& log) {
  // One that cannot be looked at may hold queues, and starting without them would confirm publishes
  // that they never get. Opening it fails, and says why.
  std::error_code unreachable;
  const bool missing = std::filesystem::status(options.data, unreachable).type() ==
                       std::filesystem::file_type::not_found;
  return {
      .open_disk =
          [&] {
            if (options.data.empty()) {
              throw queue::StoreError(
                  queue::StoreError::Kind::kUndone,
                  "there is no home directory; start the broker with --data DIR");
            }
            auto store = sqlite::open_on_disk({.directory = options.data,
                                               .max_disk = options.max_disk,
                                               .warn = options.settings.warn});
            log.info(
                fmt::format("queues and history are in {}", core::quote(options.data.string())));
            return store;
          },
      .open_memory =
          [&] { return sqlite::open_in_memory(options.settings.limits.memory_queue_share()); },
      .disk_exists = !missing,
  };
}

void run(Options options) {
  raise_descriptor_limit();
  net::keep_descriptor_records_apart();
  std::signal(SIGPIPE, SIG_IGN);
  // Or any client could fill the log, by sending strings that are not UTF-8.
  google::protobuf::SetLogHandler(nullptr);
  runtime::Ports& ports = options.settings.ports = options.ports;
  Port lines = open_port(options, ports.lines, "--port");
  Port frames = open_port(options, ports.frames, "--frame-port");

  Log log;
  options.settings.warn = [&log](std::string_view text) { log.warn(text); };
  runtime::Broker broker(options.settings, stores_for(options, log));
  for (auto& socket : lines.sockets) broker.serve(std::move(socket), line::make_session);
  const auto make_frame_session = frame::session_maker(options.settings.threads);
  for (auto& socket : frames.sockets) broker.serve(std::move(socket), make_frame_session);

  const auto stop = [&] {
    log.info("stopping");
    broker.stop();
  };
  const net::SignalWatch on_terminate(broker.main_loop(), SIGTERM, stop);
  const net::SignalWatch on_interrupt(broker.main_loop(), SIGINT, stop);

  const auto host = [&](const Port& port) {
    return port.address.is_any() ? "localhost" : options.host;
  };
  if (ports.frames) log.info(fmt::format("frames on {}", frames.address.text()));
  if (ports.lines) {
    log.info(fmt::format("hollerd {} listening on {} - connect with: telnet {} {}", HOLLER_VERSION,
                         lines.address.text(), host(lines), *ports.lines));
  }
  broker.run();
}

}  // namespace
}  // namespace holler::app

int main(int argc, char** argv) {
  try {
    if (auto options = holler::app::read_options(argc, argv)) holler::app::run(std::move(*options));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hollerd: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
