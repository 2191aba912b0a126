#include "tests/bench/cluster_servers.h"

#include <fmt/format.h>

#include <csignal>
#include <tuple>

namespace holler::bench {
namespace {

constexpr uid_t kNobody = 65534;

Launch launch_valkey(const BrokerResources& site, const Tuning& /*tuning*/) {
  return {.config = fmt::format("bind 127.0.0.1\nport {}\nsave \"\"\ndir \"{}\"\n", site.port,
                                site.directory),
          .ready = "Ready to accept connections"};
}

// PostgreSQL will not run as root.
std::vector<std::string> without_root(std::vector<std::string> command) {
  if (::geteuid() != 0) return command;
  const std::string id = std::to_string(kNobody);
  command.insert(command.begin(), {"setpriv", "--reuid", id, "--regid", id, "--clear-groups",
                                   "--pdeathsig", "QUIT"});
  return command;
}

}  // namespace

Valkey::Valkey(const Trial& trial)
    : server_({.role = Role::kPeer,
               .program = trial.contestant->cluster_programs.redis,
               .dialect = nullptr,
               .launch = launch_valkey},
              {}, trial.broker_cpus) {}

Broker Valkey::start_member(const Trial& trial) const {
  return trial.start(
      {.holler_flags = {"--cluster", fmt::format("redis://127.0.0.1:{}", server_.port())},
       .also_await = "joined the cluster"});
}

Postgres::Postgres(const Trial& trial) {
  const std::filesystem::path programs = trial.contestant->cluster_programs.postgres;
  const std::filesystem::path data = directory_.path() / "data";
  if (::geteuid() == 0) checked(::chown(directory_.path().c_str(), kNobody, kNobody), "chown");
  const Process initdb(without_root({programs / "initdb", "--no-locale", "--encoding=UTF8",
                                     "--auth=trust", "--username=holler", data}),
                       trial.broker_cpus);
  std::ignore = initdb.await_line("Success.");
  server_.emplace(without_root({programs / "postgres", "-D", data, "-k", directory_.path(),
                                "--port=5432", "--listen_addresses="}),
                  trial.broker_cpus);
  std::ignore = server_->await_line("ready to accept connections");
}

// Killed outright, it would leave its shared memory behind.
Postgres::~Postgres() {
  if (server_) server_->stop(SIGQUIT);
}

std::string Postgres::url() const {
  return "postgres://holler@/postgres?port=5432&host=" + directory_.path().string();
}

}  // namespace holler::bench
