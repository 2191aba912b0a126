#include "tests/bench/row.h"
#include "tests/bench/wires.h"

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
       .participants = Participants::kHollerAlone}};
}

}  // namespace holler::bench
