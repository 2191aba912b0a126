#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/app/settings/options.h"
#include "broker/core/config/setting.h"

namespace holler::app {

// Every setting, including those of the protocols, bound to its place in `options`.
std::vector<core::Setting> settings_of(Options& options);

std::string flag_for(std::string_view key);      // "--tls-client-ca"
std::string variable_for(std::string_view key);  // "HOLLER_TLS_CLIENT_CA"

}  // namespace holler::app
