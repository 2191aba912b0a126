#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/namespace_index.h"

namespace holler::core {

constexpr std::string_view kRootNamespaceName = "/";
// In a user's list of namespaces, it stands for all of them.
constexpr std::string_view kEveryNamespace = "*";

Refusal check_namespace_name(std::string_view name);

// A [[namespaces]] table. In each cap, 0 is none.
struct NamespaceSettings {
  std::string name;
  std::size_t max_connections = 0;
  std::size_t max_queues = 0;  // Not counting those for dead letters.
  std::size_t max_memory = 0;
  std::size_t max_disk = 0;
};

// Topics, queues, exchanges and history that are apart from those of all other namespaces. This is
// only what threads share of one: routers and the engine keep its contents. Any thread may use it.
struct Namespace {
  using Warn = std::function<void(std::string_view)>;

  Namespace(NamespaceIndex own_index, std::string_view own_name, const Warn& warn)
      : index(own_index), name(own_name), warn_(warn) {}

  // Counts it, and tells the operator at most once a minute. `cap` is the key of the file.
  void report_cap_reached(std::string_view cap) const;

  const NamespaceIndex index;
  const std::string name;

  // As in NamespaceSettings. A reload changes them.
  std::atomic<bool> is_declared = false;
  std::atomic<std::size_t> max_connections = 0;
  std::atomic<std::size_t> max_queues = 0;
  std::atomic<std::size_t> max_memory = 0;
  std::atomic<std::size_t> max_disk = 0;
  std::atomic<std::uint64_t> size_cap_changes = 0;  // Of those last two.

  // The shards count this one. It has its own cache line, because the caps are read far more often.
  alignas(64) std::atomic<std::size_t> connections = 0;
  // The shards count this too: the memory of the publishes that wait because it is at a cap.
  std::atomic<std::size_t> blocked_bytes = 0;
  // The engine sets these, for statistics.
  std::atomic<std::uint64_t> queues = 0;
  std::atomic<std::uint64_t> jobs_held = 0;
  std::atomic<std::uint64_t> memory_bytes = 0;  // What counts toward max_memory, and max_disk.
  std::atomic<std::uint64_t> disk_bytes = 0;
  mutable std::atomic<std::uint64_t> caps_reached = 0;

 private:
  const Warn& warn_;
  mutable std::atomic<std::chrono::steady_clock::time_point> next_warning_;
};

// Every namespace that this process has met: in its file, in its store, from a client or from
// another broker. None is ever removed, so references stay valid. Any thread may call it.
class NamespaceTable {
 public:
  static constexpr std::size_t kCapacity = 10'000;

  // `warn` is called on any thread.
  explicit NamespaceTable(Namespace::Warn warn = [](std::string_view) {});

  // These take a lock, so the path of a message keeps the reference.
  Namespace& at(NamespaceIndex index);
  Namespace* find(std::string_view name);
  // Null if it is new, and the table already has `most` namespaces. The name must be valid.
  Namespace* find_or_add(std::string_view name, std::size_t most = kCapacity);
  std::vector<Namespace*> all();  // In the order of their indexes.

  // Adds these, and gives them their caps. All others lose theirs. The root is always declared.
  void declare(std::span<const NamespaceSettings> all_settings);

 private:
  const Namespace::Warn warn_;
  std::mutex mutex_;
  std::deque<Namespace> namespaces_;
  std::map<std::string_view, Namespace*> by_name_;
};

}  // namespace holler::core
