#include "broker/app/commands/run.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "broker/app/commands/accept_loss.h"
#include "broker/app/commands/command_line.h"
#include "broker/app/commands/migrate.h"
#include "broker/app/commands/password_input.h"
#include "broker/app/commands/serve.h"
#include "broker/app/preflight.h"
#include "broker/app/reloader.h"
#include "broker/auth/password.h"
#include "broker/core/text/text.h"
#include "broker/store/postgres/client/home.h"

namespace holler::app {
namespace {

void check_config(const Sources& sources) {
  const Options options = load_options(sources);
  for (const std::string& note : options.notes) fmt::print("{}\n", note);
  for (const std::string& warning : Preflight(options).warnings) {
    fmt::print(stderr, "hollerd: warning: {}\n", warning);
  }
  fmt::print("{}: {}\n",
             sources.file.empty() ? "no --config file is named, and the other settings are good"
                                  : core::quote(sources.file.string()) + " is good",
             describe(options.settings.access));
}

int run_command(const CommandLine& line) {
  using Action = CommandLine::Action;
  postgres::ignore_unreadable_home();
  if (line.action == Action::kServe) return serve(line.sources);
  if (line.action == Action::kCheckConfig) check_config(line.sources);
  if (line.action == Action::kMigrate) migrate_store(load_options(line.sources));
  if (line.action == Action::kAcceptLoss) accept_loss(load_options(line.sources));
  if (line.action == Action::kHashPassword) {
    fmt::print("{}\n", auth::hash_password(read_new_password()));
  }
  return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int run(int argc, char** argv, MakeProtocols make_protocols) {
  try {
    return run_command(read_command_line(argc, argv, make_protocols));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hollerd: %s\n", error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace holler::app
