#include "tests/support/postgres.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "broker/store/postgres/client/connection.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

constexpr uid_t kNobody = 65534;

// Debian keeps the server's programs off the PATH, in a folder for each release.
std::string program(const std::string& name) {
  std::string newest;
  std::error_code elsewhere;
  for (const auto& release :
       std::filesystem::directory_iterator("/usr/lib/postgresql", elsewhere)) {
    const std::filesystem::path path = release.path() / "bin" / name;
    if (std::filesystem::exists(path)) newest = std::max(newest, path.string());
  }
  return newest.empty() ? name : newest;
}

}  // namespace

Postgres& Postgres::shared() {
  static Postgres server;
  return server;
}

Postgres::Postgres() {
  // PostgreSQL will not run as root.
  if (::geteuid() == 0) {
    checked(::chown(scratch_.path().c_str(), kNobody, kNobody), "chown");
    const std::string id = std::to_string(kNobody);
    options_.launcher = {"setpriv",        "--reuid",     id,    "--regid", id,
                         "--clear-groups", "--pdeathsig", "QUIT"};
  }
  Process initdb({program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust",
                  "--username=holler", "--wal-segsize=4", scratch_.path() / "data"},
                 options_);
  if (initdb.wait() != 0) throw std::runtime_error("initdb failed:\n" + initdb.errors());
  start();
}

Postgres::~Postgres() {
  try {
    stop(SIGQUIT);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is killed anyway.
  }
}

std::string Postgres::url_of(const std::string& database) const {
  return "postgres://holler@/" + database + "?port=5432&host=" + scratch_.path().string();
}

std::string Postgres::create_database() {
  start();
  const std::string name = "test" + std::to_string(++databases_);
  postgres::Connection({.url = url_of("postgres"), .autocommit = true})
      .execute("CREATE DATABASE " + name);
  return url_of(name);
}

void Postgres::stop(int signal) {
  if (!server_) return;
  server_->signal(signal);
  std::exchange(server_, nullptr)->wait();
}

void Postgres::start() {
  if (server_) return;
  server_ = std::make_unique<Process>(
      std::vector<std::string>{program("postgres"), "-D", scratch_.path() / "data", "-k",
                               scratch_.path(), "--port=5432", "--listen_addresses=", "--fsync=off",
                               "--full_page_writes=off", "--shared_buffers=32MB"},
      options_);
  const auto is_ready = [this] { return postgres::server_answers(url_of("postgres")); };
  if (!wait_until([&] { return !server_->running() || is_ready(); }) || !is_ready()) {
    throw std::runtime_error("PostgreSQL did not start:\n" + server_->errors());
  }
}

}  // namespace holler::test
