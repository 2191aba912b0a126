#include "tests/bench/contestant.h"

#include <fmt/format.h>

#include <tuple>

#include "tests/bench/frame_dialect.h"
#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

constexpr const char* kListening = "listening on 127.0.0.1:";

// What follows `marker` in the output of a script, whose $0 is `argument`.
std::string ask_shell(const std::string& script, const std::string& argument,
                      std::string_view marker) {
  return Process({"sh", "-c", script, argument}, Placement::anywhere().broker).await_line(marker);
}

// One file with a self-signed certificate and its key.
std::string make_certificate(const BrokerResources& site) {
  return ask_shell(
      R"(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=bench \
           -keyout "$0" -out "$0" && echo "made $0")",
      site.directory + "/tls.pem", "made ");
}

// The patterns that the workloads need come last, behind others that share their first word.
std::string users_config(const BrokerResources& site) {
  const std::string hash = ask_shell(fmt::format(R"(echo {} | "$0" hash-password)", kPassword),
                                     site.program, "$argon2id");
  return fmt::format(
      "[[users]]\n"
      "name = '{0}'\n"
      "password_hash = '$argon2id{1}'\n"
      "publish = {2}\n"
      "subscribe = {2}\n",
      kUser, hash,
      "['orders.#', 'billing.*.paid', 'logs.*.*', '*.audit.#', 'bench.*.*.alarm', "
      "'bench.admin.#', 'bench', 'bench.*.*']");
}

Launch launch_holler(const std::string& threads, const BrokerResources& site,
                     const Tuning& tuning) {
  const std::string& chosen = tuning.holler_threads.empty() ? threads : tuning.holler_threads;
  Launch launch{.arguments = {"--port", "0", "--threads", chosen, "--data", site.directory},
                .ready = kListening,
                .picks_port = true};
  launch.arguments.insert(launch.arguments.end(), tuning.holler_flags.begin(),
                          tuning.holler_flags.end());
  if (tuning.tls) {
    launch.config =
        fmt::format("[tls]\ncertificate = '{0}'\nkey = '{0}'\n", make_certificate(site));
  }
  if (tuning.amqp) {
    launch.arguments.insert(launch.arguments.end(), {"--amqp-port", "0"});
    launch.ready = "amqp on 127.0.0.1:";
  }
  if (tuning.users) launch.config += users_config(site);
  launch.config += tuning.holler_config;
  if (!launch.config.empty()) launch.arguments.emplace_back("--config");
  return launch;
}

Launch launch_nats(const BrokerResources& site, const Tuning& tuning) {
  Launch launch{.arguments = {"--config"},
                .config = fmt::format("listen: 127.0.0.1:{}\n"
                                      "ping_interval: \"1h\"\n"
                                      "write_deadline: \"1m\"\n",
                                      site.port),
                .ready = "Server is ready"};
  launch.config += tuning.nats_config;
  if (tuning.tls) {
    launch.config +=
        fmt::format("tls {{ cert_file: '{0}', key_file: '{0}' }}\n", make_certificate(site));
  }
  return launch;
}

// Protected mode admits 127.0.0.1 alone, and the generator connects from other loopback addresses.
Launch launch_redis(const BrokerResources& site, const Tuning& tuning) {
  return {.config = fmt::format("bind 127.0.0.1\n"
                                "port {}\n"
                                "protected-mode no\n"
                                "save \"\"\n"
                                "maxclients 16000\n"
                                "latency-tracking no\n"
                                "slowlog-log-slower-than -1\n"
                                "client-output-buffer-limit pubsub 0 0 0\n"
                                "dir \"{}\"\n"
                                "appendonly {}\n"
                                "appendfsync always\n"
                                "auto-aof-rewrite-percentage 0\n",
                                site.port, site.directory, tuning.durable ? "yes" : "no"),
          .ready = "Ready to accept connections"};
}

// Mosquitto writes each delivery by itself, so Nagle's algorithm is the only batching it has.
// "user root" only stops it from changing its user, which would let it outlive the benchmark.
Launch launch_mosquitto(const BrokerResources& site, const Tuning& tuning) {
  return {.arguments = {"-c"},
          .config = fmt::format("listener {} 127.0.0.1\n"
                                "allow_anonymous true\n"
                                "persistence false\n"
                                "connection_messages false\n"
                                "sys_interval 0\n"
                                "max_queued_messages 0\n"
                                "set_tcp_nodelay {}\n"
                                "user root\n",
                                site.port, tuning.for_latency),
          .ready = " running"};
}

// A node that is named on the command line starts no epmd, and this one has no distribution port
// either. Its syslog client opens a socket even when unused. RABBITMQ_ALLOW_INPUT makes the script
// become the server, so that killing it is enough.
Launch launch_rabbitmq(const BrokerResources& site, const Tuning& /*tuning*/) {
  const std::string port = std::to_string(site.port);
  Launch launch{
      .environment = {"HOME=" + site.directory, "ERL_EPMD_PORT=" + port, "ERL_CRASH_DUMP_SECONDS=0",
                      "RABBITMQ_ALLOW_INPUT=1", "RABBITMQ_LOGS=-", "RABBITMQ_SCHEDULER_BIND_TYPE=u",
                      "RABBITMQ_NODENAME=bench@localhost", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1",
                      "RABBITMQ_NODE_PORT=" + port},
      .arguments = {"-noinput", "-sname", "bench@localhost", "-start_epmd", "false", "-dist_listen",
                    "false", "-erl_epmd_port", port, "-rabbit", "quorum_commands_soft_limit",
                    "1024", "-syslog", "protocol", "{rfc3164,udp,[{ip,{127,0,0,1}}]}"},
      .ready = "Server startup complete"};
  for (const char* path : {"MNESIA_BASE", "LOG_BASE", "CONF_ENV_FILE", "CONFIG_FILE",
                           "CONFIG_FILES", "ADVANCED_CONFIG_FILE", "ENABLED_PLUGINS_FILE"}) {
    launch.environment.push_back(fmt::format("RABBITMQ_{0}={1}/{0}", path, site.directory));
  }
  return launch;
}

// A socket that is bound but not listening keeps others off the port, and lets the broker have it.
std::uint16_t reserve_port(const Descriptor& socket) {
  const std::uint16_t port = Loopback::bind_free_port(socket);
  switch_on(socket, SOL_SOCKET, SO_REUSEADDR);
  return port;
}

std::vector<std::string> command_for(const std::string& program, const Launch& launch,
                                     const MemoryFile& config) {
  std::vector<std::string> command = launch.environment;
  if (!command.empty()) command.insert(command.begin(), "env");
  command.push_back(program);
  command.insert(command.end(), launch.arguments.begin(), launch.arguments.end());
  if (!launch.config.empty()) command.push_back(config.path());
  return command;
}

}  // namespace

std::vector<Contestant> all_contestants(const Programs& programs) {
  Contestant holler{.name = "holler",
                    .role = Role::kHoller,
                    .program = programs.hollerd,
                    .dialect = speak<line_wire>,
                    .launch = [](const BrokerResources& site,
                                 const Tuning& tuning) { return launch_holler("1", site, tuning); },
                    .version_flag = "--version",
                    .settings =
                        "`--threads 1`, otherwise defaults; line protocol, `MODE raw quiet` (not "
                        "quiet in durable rows)"};

  Contestant automatic = holler;
  automatic.name = "holler-auto";
  automatic.role = Role::kVariant;
  automatic.launch = [](const BrokerResources& site, const Tuning& tuning) {
    return launch_holler("auto", site, tuning);
  };
  automatic.settings = "`--threads auto`, which sees one CPU where the broker is pinned";
  automatic.least_share = 0.85;

  Contestant frames = holler;
  frames.name = "holler-frames";
  frames.role = Role::kVariant;
  frames.dialect = frame_dialect;
  frames.launch = [](const BrokerResources& site, const Tuning& tuning) {
    Launch launch = launch_holler("1", site, tuning);
    launch.ready = "frames on 127.0.0.1:";
    return launch;
  };
  frames.settings = "`--threads 1`; frame protocol, with a window and no confirms or heartbeats";
  frames.least_share = 0.5;

  Contestant users = holler;
  users.name = "holler-users";
  users.role = Role::kVariant;
  users.dialect = speak<login_wire>;
  users.launch = [](const BrokerResources& site, const Tuning& tuning) {
    Tuning with_users = tuning;
    with_users.users = true;
    return launch_holler("1", site, with_users);
  };
  users.settings =
      "as holler, but each connection logs in as a user who may publish and subscribe "
      "to eight patterns, of which the last two match";
  users.least_share = 0.95;

  holler.handshake = Handshake::kAtOnce;
  frames.handshake = Handshake::kAtOnce;
  holler.cluster_programs = programs;
  holler.library = holler_library;
  holler.producer = holler_producer;
  holler.worker = holler_worker;
  holler.speaks_amqp = true;

  return {
      holler,
      automatic,
      frames,
      users,
      {.name = "nats",
       .role = Role::kPeer,
       .program = programs.nats,
       .dialect = speak<nats_wire>,
       .launch = launch_nats,
       .version_flag = "--version",
       .version_prefix = "nats-server: v",
       .settings = "core NATS; not verbose, not pedantic",
       .library = nats_library,
       .handshake = Handshake::kAfterFirstLine},
      {.name = "redis",
       .role = Role::kPeer,
       .program = programs.redis,
       .dialect = speak<redis_wire>,
       .launch = launch_redis,
       .version_flag = "--version",
       .version_prefix = "v=",
       .settings = "pub/sub with `CLIENT REPLY OFF`; no persistence, latency tracking, slow log or "
                   "output limit; one I/O thread; streams and a synced log in durable rows",
       .producer = redis_producer,
       .worker = redis_worker},
      {.name = "mosquitto",
       .role = Role::kPeer,
       .program = programs.mosquitto,
       .dialect = speak<mqtt_wire>,
       .launch = launch_mosquitto,
       .version_flag = "-h",
       .version_prefix = "mosquitto version ",
       .settings = "MQTT 3.1.1, QoS 0; no persistence, `$SYS` or queue limit; Nagle's algorithm on "
                   "for throughput and off for latency"},
      {.name = "rabbitmq",
       .role = Role::kPeer,
       .program = programs.rabbitmq,
       .dialect = nullptr,
       .launch = launch_rabbitmq,
       .version_prefix = "rabbitmq_server-",
       .settings = "one node; a quorum queue with `quorum_commands_soft_limit` 1024 where "
                   "publishes are confirmed, otherwise a classic one; no plugins; at most 3 runs",
       .producer = amqp_producer,
       .speaks_amqp = true,
       .most_runs = 3},
      {.name = "relay",
       .role = Role::kRelay,
       .program = programs.relay,
       .dialect = speak<relay_wire>,
       .launch = [](const BrokerResources&,
                    const Tuning&) { return Launch{.ready = kListening, .picks_port = true}; },
       .settings = "copies the publisher's bytes, unparsed, to every subscriber: the limit"},
  };
}

std::string version_of(const Contestant& contestant) {
  if (contestant.version_flag.empty()) {
    const std::string& prefix = contestant.version_prefix;
    for (const auto& part : std::filesystem::weakly_canonical(contestant.program)) {
      if (!prefix.empty() && part.string().starts_with(prefix)) {
        return part.string().substr(prefix.size());
      }
    }
    return {};
  }
  const Process process({contestant.program, contestant.version_flag},
                        Placement::anywhere().broker);
  const std::string line = process.await_line(contestant.version_prefix);
  const std::size_t start = line.find_first_of("0123456789");
  return start == std::string::npos ? line : line.substr(start, line.find(' ', start) - start);
}

Broker::Broker(const Contestant& contestant, const Tuning& tuning, const cpu_set_t& cpus)
    : port_(reserve_port(reservation_)),
      handshake_(tuning.tls ? contestant.handshake : Handshake::kNever),
      launch_(contestant.launch({port_, directory(), contestant.program}, tuning)),
      config_(launch_.config),
      command_(command_for(contestant.program, launch_, config_)),
      cpus_(cpus) {
  start();
  if (!tuning.also_await.empty()) std::ignore = process().await_line(tuning.also_await);
}

void Broker::start() {
  const std::string rest = process_.emplace(command_, cpus_).await_line(launch_.ready);
  if (launch_.picks_port) port_ = static_cast<std::uint16_t>(std::stoul(rest));
}

}  // namespace holler::bench
