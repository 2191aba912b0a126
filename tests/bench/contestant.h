#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/bench/dialect.h"
#include "tests/bench/library.h"
#include "tests/bench/options.h"
#include "tests/bench/process.h"
#include "tests/bench/system.h"

namespace holler::bench {

// What a row asks of a broker's configuration.
struct Tuning {
  bool for_latency = false;
  std::string holler_threads;  // overrides the contestant's own
};

struct Launch {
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
  MakeDialect dialect;
  Launch (*launch)(std::uint16_t port, const Tuning&);
  std::string version_flag;
  std::string version_prefix;  // what stands before the version in the answer to that flag
  std::string settings;        // for the report
  double least_share = 0;      // of Holler's speed, which a variant must reach
  MakeLibrary* library = nullptr;
};

std::vector<Contestant> all_contestants(const Programs& programs);

// Asks the program. Empty if the contestant has no version.
std::string version_of(const Contestant& contestant);

// A fresh broker, listening on loopback.
class Broker {
 public:
  Broker(const Contestant& contestant, const Tuning& tuning, const cpu_set_t& cpus);

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] const Process& process() const { return process_; }

 private:
  Descriptor reservation_ = tcp_socket();
  std::uint16_t port_;
  Launch launch_;
  MemoryFile config_;
  Process process_;
};

}  // namespace holler::bench
