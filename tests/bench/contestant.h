#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tests/bench/dialect.h"
#include "tests/bench/library.h"
#include "tests/bench/options.h"
#include "tests/bench/process.h"
#include "tests/bench/queue_session.h"
#include "tests/bench/system.h"
#include "tests/bench/tls.h"
#include "tests/support/scratch_directory.h"

namespace holler::bench {

// What a row asks of a broker's configuration.
struct Tuning {
  bool for_latency = false;
  bool durable = false;
  bool tls = false;
  bool amqp = false;
  bool users = false;          // Holler admits only the user of login_wire()
  std::string holler_threads;  // overrides the contestant's own
  std::vector<std::string> holler_flags;
  std::string holler_config;
  std::string nats_config;
  std::string also_await;  // in the log, before the broker counts as started
};

// What a broker may use.
struct BrokerResources {
  std::uint16_t port;
  std::string directory;
  std::string program;
};

struct Launch {
  std::vector<std::string> environment;  // NAME=value
  std::vector<std::string> arguments;
  std::string config;       // if any, the path of a file with this text is the last argument
  std::string ready;        // in the log once it listens
  bool picks_port = false;  // it ignores the port offered, and logs its own right after `ready`
};

enum class Role : std::uint8_t {
  kHoller,   // judged against the targets
  kVariant,  // Holler run another way, judged against the first
  kPeer,
  kRelay,
};

struct Contestant {
  std::string name;
  Role role;
  std::string program;
  MakeDialect dialect;  // null if it runs only durable rows
  Launch (*launch)(const BrokerResources&, const Tuning&);
  std::string version_flag;
  std::string version_prefix;  // what stands before the version in the answer to that flag,
  // or, if there is no flag, in the real path of the program
  std::string settings;    // for the report
  double least_share = 0;  // of Holler's speed, which a variant must reach
  MakeLibrary* library = nullptr;
  MakeQueueSession* producer = nullptr;
  MakeQueueSession* worker = nullptr;
  bool speaks_amqp = false;
  std::size_t most_runs = SIZE_MAX;
  Handshake handshake = Handshake::kNever;  // in the rows with TLS
  Programs cluster_programs;                // for Holler's clusters
};

std::vector<Contestant> all_contestants(const Programs& programs);

// Asks the program. Empty if the contestant has no version.
std::string version_of(const Contestant& contestant);

// A fresh broker, listening on loopback, with an empty directory for its data.
class Broker {
 public:
  Broker(const Contestant& contestant, const Tuning& tuning, const cpu_set_t& cpus);

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] Handshake handshake() const { return handshake_; }
  [[nodiscard]] const Process& process() const { return process_.value(); }
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_.path(); }

  void kill() { process_.reset(); }
  // Starts it again after kill(), on the same directory. The port may change.
  void start();

 private:
  Descriptor reservation_ = tcp_socket();
  std::uint16_t port_;
  Handshake handshake_;
  test::ScratchDirectory directory_;
  Launch launch_;
  MemoryFile config_;
  std::vector<std::string> command_;
  cpu_set_t cpus_;
  std::optional<Process> process_;
};

}  // namespace holler::bench
