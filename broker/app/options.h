#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "broker/runtime/settings.h"

namespace holler::app {

struct Options {
  std::string host = "127.0.0.1";
  runtime::Ports ports{.lines = 4655};  // Empty where a port is off.
  bool allow_anonymous = false;
  std::filesystem::path data;  // Empty if no flag or variable says where.
  std::size_t max_disk = 0;    // 0 is no limit.
  runtime::Settings settings;
};

// Reads flags, and HOLLER_* variables for those not given. Returns nothing once it has answered
// --help or --version, and throws a sentence for the user if something is wrong.
std::optional<Options> read_options(int argc, char** argv);

}  // namespace holler::app
