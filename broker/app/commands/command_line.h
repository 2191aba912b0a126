#pragma once

#include "broker/app/settings/options.h"

namespace holler::app {

struct CommandLine {
  enum class Action { kNone, kServe, kCheckConfig, kHashPassword, kMigrate, kAcceptLoss };

  Action action = Action::kNone;  // kNone once --help or --version has been answered.
  Sources sources;
};

// Reads the flags, and HOLLER_* variables for those not given. Throws an error message for the
// user.
CommandLine read_command_line(int argc, char** argv, MakeProtocols make_protocols);

}  // namespace holler::app
