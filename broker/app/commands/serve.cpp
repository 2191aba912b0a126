#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>

#include "broker/app/commands/commands.h"
#include "broker/app/declarer.h"
#include "broker/app/host.h"
#include "broker/app/log.h"
#include "broker/app/ports.h"
#include "broker/app/preflight.h"
#include "broker/app/reloader.h"
#include "broker/app/stores.h"
#include "broker/core/text/text.h"
#include "broker/net/descriptor_records.h"
#include "broker/net/events.h"
#include "broker/net/tls/tls_watch.h"
#include "broker/protocols/amqp/protocol.h"
#include "broker/server/broker.h"
#include "proto/protobuf_log.h"

namespace holler::app {
namespace {

// Tells the protocols where clients can connect, and returns them.
std::vector<session::Protocol> start_protocols(const Options& options,
                                               const std::vector<ListeningPort>& ports) {
  session::Listeners listeners;
  for (const ListeningPort& port : ports) listeners.ports.push_back(port.info);
  std::vector<session::Protocol> protocols;
  for (const Service& service : options.services) {
    protocols.push_back(service.protocol);
    if (service.protocol.websocket) listeners.websockets.push_back(*service.protocol.websocket);
  }
  for (const session::Protocol& protocol : protocols) {
    if (protocol.on_listening) protocol.on_listening(listeners);
  }
  return protocols;
}

void run_broker(const Sources& sources, const Options& loaded, Log& log) {
  raise_descriptor_limit();
  net::keep_descriptor_records_apart();
  std::signal(SIGPIPE, SIG_IGN);
  // Otherwise any client could fill the log, by sending strings that are not UTF-8.
  wire::silence_protobuf_log();

  Preflight preflight(loaded);
  Options options = loaded;
  std::vector<ListeningPort> ports = open_ports(options, preflight.addresses);
  options.settings.warn = [&log](std::string_view text) { log.warn(text); };
  options.settings.inform = [&log](std::string_view text) { log.info(text); };
  options.settings.cluster.are_properties = amqp::are_properties;
  server::Broker broker(options.settings, stores_for(options, log),
                        start_protocols(options, ports));
  for (ListeningPort& port : ports) {
    const net::TlsContext* tls = port.info.tls ? preflight.tls.get() : nullptr;
    for (auto& socket : port.sockets) broker.serve(std::move(socket), port.info.service, tls);
  }

  std::optional<net::Timer> drain_timer;
  const auto stop = [&] {
    log.info("stopping");
    drain_timer->stop();
    broker.stop();
  };
  // libevent restores these handlers when the watches end. A further signal must not interrupt the
  // last commit, or the last messages to the cluster.
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, SIG_IGN);
  drain_timer.emplace(broker.main_loop(), stop);
  const net::SignalWatch on_terminate(broker.main_loop(), SIGTERM, [&] {
    if (options.drain_time == core::Duration::zero() || !broker.begin_drain(options.drain_time)) {
      stop();
      return;
    }
    log.info("draining for " + core::format_duration(options.drain_time));
    drain_timer->start(options.drain_time);
  });
  const net::SignalWatch on_interrupt(broker.main_loop(), SIGINT, stop);
  // A client must not publish before the file's queues are there to take its messages.
  broker.set_accepting(false);
  Declarer declarer(broker, log);
  declarer.declare(loaded.declared, [&] { broker.set_accepting(true); });
  Reloader reloader({sources, loaded, preflight.addresses, preflight.tls.get()}, broker, declarer,
                    log);
  std::jthread tls_watch;
  if (preflight.tls) {
    tls_watch =
        net::watch_tls_files(*preflight.tls, options.settings.inform, options.settings.warn);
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

}  // namespace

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

int serve(const Sources& sources) {
  Reloader::defer_signal();
  const Options options = load_options(sources);
  Log log(options.log);
  try {
    run_broker(sources, options, log);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    if (options.log.format == LogFormat::kText) throw;
    log.error(error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace holler::app
