#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/store.h"

namespace holler::postgres {

struct Options {
  std::string url;
  std::size_t max_bytes = 0;  // For all that is stored. 0 is no limit.
  // How long a broker may be silent before its jobs go to others.
  core::Duration lease = std::chrono::seconds(8);
  std::function<void(std::string_view)> warn;  // May be called on another thread.

  // For tests: without the jumps, seq counts 1, 2, 3 and a restore would reuse some.
  bool jump_seq = true;
};

// Creates or migrates the schema. If the server is away, read-only or full, the store starts
// without a session. Throws store::StoreError if it refuses the login or has a store that cannot be
// used.
std::unique_ptr<store::Store> open(const Options& options);

// What is wrong with a URL, if anything. The text quotes none of it, as it may hold a password.
std::optional<std::string> check_url(const std::string& url);

}  // namespace holler::postgres
