#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "broker/app/options.h"
#include "broker/core/access.h"

namespace holler::app {

struct ConfigFile {
  std::vector<Given> settings;  // Their keys are known, and their values not yet checked.
  core::Access access;
  std::string user_without_password;  // The place of one, if there is any.
};

// Both throw a sentence that starts with "NAME:LINE: " and repeats nothing that may be a secret.
ConfigFile parse_config(std::string_view text, const std::string& name);
ConfigFile read_config_file(const std::filesystem::path& path);

}  // namespace holler::app
