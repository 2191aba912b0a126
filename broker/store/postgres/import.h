#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "broker/store/export_target.h"

namespace holler::postgres {

struct Imported {
  std::uint64_t queues = 0;  // Those for dead letters included.
  std::uint64_t patterns = 0;
  std::uint64_t definitions = 0;
  std::uint64_t jobs = 0;
  std::uint64_t publish_ids = 0;
  std::uint64_t rules = 0;
  std::uint64_t messages = 0;
  std::uint64_t damaged = 0;
  std::int64_t newest = 0;
};

// Stores what `source` gives its sink, in one transaction. Throws store::StoreError, and stores
// nothing, if the database has data or a broker is using it.
Imported import_store(const std::string& url,
                      const std::function<void(store::ExportTarget&)>& source);

}  // namespace holler::postgres
