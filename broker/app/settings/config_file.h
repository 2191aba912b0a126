#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "broker/app/settings/options.h"
#include "broker/auth/access.h"
#include "broker/core/config/setting.h"

namespace holler::app {

struct ConfigFile {
  std::vector<RawSetting> settings;  // Their keys are known, and their values not yet checked.
  auth::Access access;               // Without its token settings.
  std::vector<Declared> declared;
  std::string user_without_password;  // "FILE:LINE" of one such user, if there is any.
};

// Both throw an error message that starts with "NAME:LINE: " and repeats nothing that may be a
// secret.
ConfigFile parse_config(std::string_view text, const std::string& name,
                        const std::vector<core::Setting>& settings);
ConfigFile read_config_file(const std::filesystem::path& path,
                            const std::vector<core::Setting>& settings);

}  // namespace holler::app
