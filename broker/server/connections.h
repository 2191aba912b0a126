#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"

namespace holler::server {

struct ConnectionInfo {
  core::ClientId id = 0;
  std::string name;
  std::string user;
  std::string_view protocol;
  std::string address;
  bool admitted = false;
  std::chrono::seconds age{};
  std::size_t subscriptions = 0;
  std::size_t backlog = 0;
  std::size_t holding = 0;  // How many publishers wait for it.
  bool paused = false;      // It waits for a subscriber, or for memory.
};

struct ConnectionListing {
  core::Refusal refusal;
  std::vector<ConnectionInfo>
      rows;  // Those that hold others up first, then by backlog, then by id.
  std::size_t omitted = 0;
};

}  // namespace holler::server
