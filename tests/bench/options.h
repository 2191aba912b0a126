#pragma once

#include <string>
#include <variant>
#include <vector>

namespace holler::bench {

struct Settings {
  std::size_t runs = 3;
  double seconds = 0.6;
  bool no_pin = false;
};

struct Programs {
  std::string hollerd;
  std::string relay;
  std::string nats = "/usr/sbin/nats-server";
  std::string redis = "/usr/bin/redis-server";
  std::string postgres = "/usr/lib/postgresql/15/bin";
  std::string mosquitto = "/usr/sbin/mosquitto";
  // The one in /usr/sbin changes to the user and the directories of the system's own server.
  std::string rabbitmq = "/usr/lib/rabbitmq/bin/rabbitmq-server";
};

struct Options {
  Settings settings;
  Programs programs;
  std::string out = "results";
  std::vector<std::string> rows;     // names or groups; empty for all
  std::vector<std::string> brokers;  // empty for all
};

// The options, or the status to exit with once help or an error has been printed.
std::variant<Options, int> parse_options(int argc, char** argv,
                                         const std::vector<std::string>& row_names,
                                         const std::vector<std::string>& broker_names);

}  // namespace holler::bench
