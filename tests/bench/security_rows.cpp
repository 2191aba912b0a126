#include <fmt/format.h>

#include <fstream>

#include "broker/auth/secret.h"
#include "broker/auth/tokens/token.h"
#include "tests/bench/row.h"
#include "tests/bench/wires.h"
#include "tests/support/scratch_directory.h"

namespace holler::bench {
namespace {

constexpr std::size_t kLogins = 10'000;

Row tls_row(const std::string& plain_row, const std::string& size, std::size_t payload) {
  return {.name = "tls-" + plain_row,
          .group = "security",
          .method = "`" + plain_row +
                    "` with TLS 1.3 on both connections, and the cipher that each broker picks "
                    "from OpenSSL's defaults. The handshakes are not timed.",
          .figures = {{"1 to 1, " + size + ", TLS", kPerSecond}},
          .measure =
              [payload](const Trial& trial) {
                const Broker broker = trial.start({.tls = true});
                Rig rig = trial.connect(broker, one_topic({.payload = payload}));
                const Cost cost = trial.flood(broker, rig);
                return Sample{{1 / cost.elapsed}, cost};
              },
          .participants = Participants::kTls};
}

// Only a connection that has logged in gets a pong, and any error fails the run.
Sample measure_logins(const Trial& trial) {
  const Broker broker = trial.start({.users = true});
  Clients clients(broker.port());
  const auto start = Clock::now();
  for (std::size_t count = 0; count < kLogins; ++count) {
    clients.connect(bystander_session(login_wire())).ping();
  }
  clients.await_answers();
  return {{seconds_since(start)}};
}

// From before the broker starts, so that reading its file counts.
Sample measure_return(const Trial& trial, const std::string& config,
                      const std::vector<std::string>& passwords) {
  Wire wire = line_wire();
  wire.publisher.greeting = [](std::size_t /*connection*/) { return std::string(); };
  const auto start = Clock::now();
  const Broker broker = trial.start(
      {.holler_config = config + "[[roles]]\nname = 'own'\nsubscribe = ['user.{user}.#']\n"});
  Clients clients(broker.port());
  for (std::size_t user = 0; user < passwords.size(); ++user) {
    Connection& connection = clients.connect(bystander_session(wire));
    connection.send(fmt::format("AUTH u{0} {1}\nSUBSCRIBE user.u{0}.#\n", user, passwords[user]));
    connection.ping();
  }
  clients.await_answers();
  return {{seconds_since(start)}};
}

Sample measure_token_logins(const Trial& trial) {
  const test::ScratchDirectory scratch;
  const std::string secret = auth::make_secret();
  const std::string file = scratch.path() / "secret";
  std::ofstream(file) << secret;
  const auth::TokenKey key(secret);
  const auth::WallTime expires = std::chrono::system_clock::now() + std::chrono::hours(1);
  std::vector<std::string> tokens(kLogins);
  for (std::size_t user = 0; user < kLogins; ++user) {
    tokens[user] = auth::write_token(
        {.user = fmt::format("u{}", user), .expires = expires, .roles = {"own"}}, key);
  }
  return measure_return(trial, fmt::format("[tokens]\nsecret_file = '{}'\n", file), tokens);
}

Sample measure_secret_logins(const Trial& trial) {
  std::string config;
  std::vector<std::string> secrets(kLogins);
  for (std::size_t user = 0; user < kLogins; ++user) {
    secrets[user] = auth::make_secret();
    config += fmt::format("[[users]]\nname = 'u{}'\nrole = 'own'\nsecret_hash = '{}'\n", user,
                          auth::hash_secret(secrets[user]));
  }
  return measure_return(trial, config, secrets);
}

Row return_row(const std::string& credential, Sample (*measure)(const Trial&)) {
  return {
      .name = credential + "-logins",
      .group = "security",
      .method =
          "The broker starts, and different users connect from one address, each with its own " +
          credential +
          ", until all have logged in and subscribed. There is no TLS, and tokens are HS256.",
      .figures = {{"10,000 users with " + credential + "s are back", kMilliseconds, absolute(10)}},
      .measure = measure,
      .participants = Participants::kHollerAlone};
}

}  // namespace

std::vector<Row> security_rows() {
  return {
      tls_row("128b", "128 B", 128),
      tls_row("16k", "16 KiB", 16 * kKiB),
      {.name = "logins",
       .group = "security",
       .method = "Clients of one user connect to a fresh broker and send `AUTH`, without TLS and "
                 "without waiting for each other, until all are logged in. The hash is from "
                 "`hollerd hash-password`. The generator's time is included.",
       .figures = {{"10,000 clients log in", kMilliseconds, absolute(10)}},
       .measure = measure_logins,
       .participants = Participants::kHollerAlone},
      return_row("token", measure_token_logins),
      return_row("secret", measure_secret_logins)};
}

}  // namespace holler::bench
