#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/app/log.h"
#include "broker/net/tls/tls.h"
#include "broker/protocols/http/settings.h"
#include "broker/server/settings.h"

namespace holler::app {

constexpr std::uint16_t kDefaultPort = 4655;

// A port that the broker can listen on.
struct Service {
  std::string_view name;  // In the log, and in tls.ports.
  std::string_view key;   // Of the setting for its number.
  std::optional<std::uint16_t> server::Ports::* port;
  std::optional<int> after_lines;  // Its default, counted from the port for lines; else off.
};

constexpr auto kServices = std::to_array<Service>({
    {"lines", "port", &server::Ports::lines, 0},
    {"frames", "frame_port", &server::Ports::frames, 1},
    {"http", "http_port", &server::Ports::http, 2},
    {"amqp", "amqp_port", &server::Ports::amqp, std::nullopt},
});

// Without TLS, the certificate is empty.
struct TlsOptions : net::TlsSettings {
  std::vector<std::string> ports;  // The services that speak TLS; none without a certificate.

  bool covers(const Service& service) const;
};

struct Options {
  std::string host = "127.0.0.1";
  bool allow_anonymous = false;
  bool allow_plaintext_logins = false;
  std::vector<std::string> trusted_proxies;  // As written; `settings` has them parsed.
  std::vector<std::string> http_proxies;     // The same; `http` has them parsed.
  core::Duration drain_time{};
  std::filesystem::path data;          // Empty if nothing says where.
  std::size_t max_disk = 0;            // 0 is no limit.
  std::string store;                   // A URL, with its password; empty for the data directory.
  std::filesystem::path store_file;    // Where `store` was read from, if from a file.
  std::filesystem::path cluster_file;  // The same for the cluster's URL.
  core::Duration store_lease = std::chrono::seconds(8);
  std::optional<std::size_t> memory_limit;  // Of the process. 0 is none, and empty the cgroup's.
  std::vector<std::string> fitted;          // The keys whose defaults follow from that limit.
  LogSettings log;
  TlsOptions tls;
  http::Settings http;
  server::Settings settings{.ports = {.lines = kDefaultPort}};
  std::vector<std::string> warnings;  // About how the above were given.
  std::vector<std::string> notes;     // The same, where nothing is wrong.
};

// One setting as somebody wrote it. A list has commas between its items.
struct Given {
  std::string key;
  std::string text;
  std::string place;  // "--port", "HOLLER_PORT" or "holler.toml:3".
};

// All that says how the broker is to run.
struct Sources {
  std::filesystem::path file;    // Empty if there is none.
  std::vector<Given> overrides;  // Flags and variables, one for each key at most.
  // The control group's limit at the start. A reload must come to the same defaults.
  std::optional<std::size_t> cgroup_memory;
  std::vector<std::string> warnings;  // About the variables.
  std::vector<std::string> notes;
};

// Reads the file, lays the overrides over it and checks the whole. Throws a sentence for the user.
Options load_options(const Sources& sources);

// What differs and a running broker cannot change. Each is a key, or else a phrase.
std::vector<std::string> changes_that_need_restart(Options running, Options wanted);

}  // namespace holler::app
