#include "tests/bench/contestant.h"

#include <fmt/core.h>

#include "tests/bench/frame_dialect.h"
#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

constexpr const char* kListening = "listening on 127.0.0.1:";

Launch launch_holler(const std::string& threads, const Tuning& tuning) {
  const std::string& chosen = tuning.holler_threads.empty() ? threads : tuning.holler_threads;
  return {
      .arguments = {"--port", "0", "--threads", chosen}, .ready = kListening, .picks_port = true};
}

Launch launch_nats(std::uint16_t port, const Tuning& /*tuning*/) {
  return {.arguments = {"--config"},
          .config = fmt::format("listen: 127.0.0.1:{}\n"
                                "ping_interval: \"1h\"\n"
                                "write_deadline: \"1m\"\n",
                                port),
          .ready = "Server is ready"};
}

// Protected mode admits 127.0.0.1 alone, and the generator connects from other loopback addresses.
Launch launch_redis(std::uint16_t port, const Tuning& /*tuning*/) {
  return {.config = fmt::format("bind 127.0.0.1\n"
                                "port {}\n"
                                "protected-mode no\n"
                                "save \"\"\n"
                                "maxclients 16000\n"
                                "latency-tracking no\n"
                                "slowlog-log-slower-than -1\n"
                                "client-output-buffer-limit pubsub 0 0 0\n",
                                port),
          .ready = "Ready to accept connections"};
}

// Mosquitto writes each delivery by itself, so Nagle's algorithm is the only batching it has.
// "user root" only stops it from changing its user, which would let it outlive the benchmark.
Launch launch_mosquitto(std::uint16_t port, const Tuning& tuning) {
  return {.arguments = {"-c"},
          .config = fmt::format("listener {} 127.0.0.1\n"
                                "allow_anonymous true\n"
                                "persistence false\n"
                                "connection_messages false\n"
                                "sys_interval 0\n"
                                "max_queued_messages 0\n"
                                "set_tcp_nodelay {}\n"
                                "user root\n",
                                port, tuning.for_latency),
          .ready = " running"};
}

// A socket that is bound but not listening keeps others off the port, and lets the broker have it.
std::uint16_t reserve_port(const Descriptor& socket) {
  const std::uint16_t port = Loopback::bind_free_port(socket);
  switch_on(socket, SOL_SOCKET, SO_REUSEADDR);
  return port;
}

std::vector<std::string> command_for(const std::string& program, const Launch& launch,
                                     const MemoryFile& config) {
  std::vector<std::string> command{program};
  command.insert(command.end(), launch.arguments.begin(), launch.arguments.end());
  if (!launch.config.empty()) command.push_back(config.path());
  return command;
}

}  // namespace

std::vector<Contestant> all_contestants(const Programs& programs) {
  Contestant holler{
      .name = "holler",
      .role = Role::kHoller,
      .program = programs.hollerd,
      .dialect = speak<line_wire>,
      .launch = [](std::uint16_t, const Tuning& tuning) { return launch_holler("1", tuning); },
      .version_flag = "--version",
      .settings = "`--threads 1`, otherwise defaults; line protocol, `MODE raw quiet`"};

  Contestant automatic = holler;
  automatic.name = "holler-auto";
  automatic.role = Role::kVariant;
  automatic.launch = [](std::uint16_t, const Tuning& tuning) {
    return launch_holler("auto", tuning);
  };
  automatic.settings = "`--threads auto`, which sees one CPU where the broker is pinned";
  automatic.least_share = 0.85;

  Contestant frames = holler;
  frames.name = "holler-frames";
  frames.role = Role::kVariant;
  frames.dialect = frame_dialect;
  frames.launch = [](std::uint16_t, const Tuning& tuning) {
    Launch launch = launch_holler("1", tuning);
    launch.ready = "frames on 127.0.0.1:";
    return launch;
  };
  frames.settings = "`--threads 1`; frame protocol, with a window and no confirms or heartbeats";
  frames.least_share = 0.5;

  holler.library = holler_library;

  return {
      holler,
      automatic,
      frames,
      {.name = "nats",
       .role = Role::kPeer,
       .program = programs.nats,
       .dialect = speak<nats_wire>,
       .launch = launch_nats,
       .version_flag = "--version",
       .version_prefix = "nats-server: v",
       .settings = "core NATS; not verbose, not pedantic",
       .library = nats_library},
      {.name = "redis",
       .role = Role::kPeer,
       .program = programs.redis,
       .dialect = speak<redis_wire>,
       .launch = launch_redis,
       .version_flag = "--version",
       .version_prefix = "v=",
       .settings = "pub/sub with `CLIENT REPLY OFF`; no persistence, latency tracking, slow log or "
                   "output limit; one I/O thread"},
      {.name = "mosquitto",
       .role = Role::kPeer,
       .program = programs.mosquitto,
       .dialect = speak<mqtt_wire>,
       .launch = launch_mosquitto,
       .version_flag = "-h",
       .version_prefix = "mosquitto version ",
       .settings = "MQTT 3.1.1, QoS 0; no persistence, `$SYS` or queue limit; Nagle's algorithm on "
                   "for throughput and off for latency"},
      {.name = "relay",
       .role = Role::kRelay,
       .program = programs.relay,
       .dialect = speak<relay_wire>,
       .launch = [](std::uint16_t,
                    const Tuning&) { return Launch{.ready = kListening, .picks_port = true}; },
       .settings = "copies the publisher's bytes, unparsed, to every subscriber: the limit"},
  };
}

std::string version_of(const Contestant& contestant) {
  if (contestant.version_flag.empty()) return {};
  const Process process({contestant.program, contestant.version_flag},
                        Placement::anywhere().broker);
  const std::string line = process.await_line(contestant.version_prefix);
  const std::size_t start = line.find_first_of("0123456789");
  return start == std::string::npos ? line : line.substr(start, line.find(' ', start) - start);
}

Broker::Broker(const Contestant& contestant, const Tuning& tuning, const cpu_set_t& cpus)
    : port_(reserve_port(reservation_)),
      launch_(contestant.launch(port_, tuning)),
      config_(launch_.config),
      process_(command_for(contestant.program, launch_, config_), cpus) {
  const std::string rest = process_.await_line(launch_.ready);
  if (launch_.picks_port) port_ = static_cast<std::uint16_t>(std::stoul(rest));
}

}  // namespace holler::bench
