#pragma once

#include <memory>
#include <optional>
#include <string>

#include "client/cli/command.h"

namespace holler::cli {

struct Invocation {
  std::shared_ptr<Command> command;
  std::string name;  // Such as "holler pub".
  std::string url;
  Credentials credentials;
  std::vector<std::string>* program = nullptr;  // Where the command wants what follows --.
};

// Nothing if the help or the version was asked for, and has been printed. Throws UsageError.
std::optional<Invocation> parse_command_line(int argc, char** argv);

}  // namespace holler::cli
