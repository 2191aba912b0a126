#include "broker/store/postgres/client/home.h"

#include <libpq-fe.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace holler::postgres {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// As libpq finds it, which reads HOME only since version 15.
std::string home_directory() {
  if (std::string home = variable("HOME"); !home.empty() && PQlibVersion() >= 150000) return home;
  const passwd* user = ::getpwuid(::geteuid());
  return user != nullptr ? user->pw_dir : "";
}

}  // namespace

// Uses a variable, not a connection parameter, so that the URL and a service file override it.
void ignore_unreadable_home() {
  if (!variable("PGSSLCERT").empty()) return;
  const std::string certificate = home_directory() + "/.postgresql/postgresql.crt";
  if (::access(certificate.c_str(), R_OK) == 0 || errno == ENOENT || errno == ENOTDIR) return;
  ::setenv("PGSSLCERT", "/dev/null/none", 1);  // No file can have this name.
}

}  // namespace holler::postgres
