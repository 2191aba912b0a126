#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/app/log.h"
#include "broker/app/protocols.h"
#include "broker/app/settings/declared.h"
#include "broker/net/tls/tls.h"
#include "broker/server/settings.h"
#include "broker/session/protocol.h"

namespace holler::app {

constexpr std::uint16_t kDefaultPort = 4655;

// A protocol and the port that it is served on.
struct Service {
  session::Protocol protocol;
  std::optional<std::uint16_t> port;  // Empty if it is off; 0 picks a free one.
};

// Without TLS, the certificate is empty.
struct TlsOptions : net::TlsSettings {
  std::vector<std::string> ports;  // The protocols that use TLS; none without a certificate.

  bool covers(const Service& service) const;
};

// The files with the keys of tokens. Each is empty if it is not set.
struct TokenFiles {
  std::filesystem::path secret;
  std::filesystem::path public_keys;
  std::filesystem::path key_set;
};

// The value of every setting. A copy shares the protocols' own settings with the original.
struct Options {
  explicit Options(MakeProtocols make_protocols);

  std::vector<Service> services;
  std::string host = "127.0.0.1";
  bool allow_anonymous = false;
  bool allow_plaintext_logins = false;
  core::Duration drain_time{};
  std::filesystem::path data;          // Empty if it is not set and there is no home.
  std::size_t max_disk = 0;            // 0 is no limit.
  std::string store;                   // A URL, with its password; empty for the data directory.
  std::filesystem::path store_file;    // Where `store` was read from, if from a file.
  std::filesystem::path cluster_file;  // The same for the cluster's URL.
  core::Duration store_lease = std::chrono::seconds(8);
  std::optional<std::size_t> memory_limit;  // Of the process. 0 is none, and empty the cgroup's.
  std::vector<std::string> fitted_keys;     // The keys whose defaults were fitted to that limit.
  LogSettings log;
  TlsOptions tls;
  TokenFiles token_files;
  server::Settings settings;
  std::vector<Declared> declared;
  std::vector<std::string> warnings;  // For the log, about how the settings were given.
  std::vector<std::string> notes;     // The same, but only informational.
};

// One setting as the user wrote it. A list has commas between its items.
struct RawSetting {
  std::string key;
  std::string text;
  std::string place;  // "--port", "HOLLER_PORT" or "holler.toml:3".
};

// Everything that options are loaded from.
struct Sources {
  std::filesystem::path file;         // Empty if there is none.
  std::vector<RawSetting> overrides;  // Flags and variables, one for each key at most.
  // The cgroup's limit at start-up, kept so that a reload computes the same defaults.
  std::optional<std::size_t> cgroup_memory;
  std::vector<std::string> warnings;  // About the variables.
  std::vector<std::string> notes;
  MakeProtocols make_protocols = built_in_protocols;
};

// Reads the file, applies the overrides and validates the result. Throws an error message for the
// user.
Options load_options(const Sources& sources);

// The differences that a running broker cannot apply. Each is a key or a description.
std::vector<std::string> changes_that_need_restart(Options running, Options wanted);

}  // namespace holler::app
