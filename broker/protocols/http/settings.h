#pragma once

#include <string>
#include <vector>

#include "broker/core/units.h"

namespace holler::http {

struct Settings {
  std::vector<std::string>
      origins;  // Web pages elsewhere that may use the broker, as browsers name them.
  std::vector<std::string> hosts;  // Names, besides localhost, that work without a login.
  core::Duration timeout = std::chrono::seconds(30);
};

}  // namespace holler::http
