#include "broker/app/settings/config_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "broker/core/text/text.h"
#include "client/common/spelling.h"

namespace holler::app {
namespace {

std::string joined(std::string_view table, char separator, std::string_view name) {
  return table.empty() ? std::string(name) : fmt::format("{}{}{}", table, separator, name);
}

bool declares(std::string_view table) {
  return table == "queues" || table == "history" || table == "namespaces";
}

std::string heading(std::string_view table) {
  return table == "users" || table == "roles" || declares(table) ? fmt::format("[[{}]]", table)
                                                                 : fmt::format("[{}]", table);
}

// Lower means a likelier match. Nothing if the two are unrelated.
std::optional<std::size_t> key_distance(std::string_view table, std::string_view name,
                                        const ConfigKeys::Key& key) {
  // As in a flag, where the table is part of the name.
  if (joined(key.table, '_', key.name) == joined(table, '_', name)) return 0;
  if (key.name == name) return 1;
  // Their names are so short that they would resemble too much.
  if (declares(key.table) && key.table != table) return std::nullopt;
  const std::size_t elsewhere = key.table == table ? 0 : 10;
  const std::size_t edits = usage::edit_distance(name, key.name);
  if (edits <= 2 && 2 * edits <= key.name.size()) return elsewhere + 1 + edits;
  // Such as `cert` and `username`.
  const bool is_short_form = name.size() >= 3 && key.name.find(name) != std::string::npos;
  if (is_short_form || name.find(key.name) != std::string_view::npos) return elsewhere + 4;
  return std::nullopt;
}

}  // namespace

ConfigKeys::ConfigKeys(const std::vector<core::Setting>& settings) {
  for (const core::Setting& setting : settings) {
    const std::size_t dot = setting.key.find('.');
    keys_.push_back(dot == std::string::npos
                        ? Key{"", setting.key}
                        : Key{setting.key.substr(0, dot), setting.key.substr(dot + 1)});
  }
  for (const Key& key : std::vector(keys_)) {
    if (!key.table.empty() && !is_known(key.table)) keys_.push_back({"", key.table});
  }
  for (const char* table : {"users", "anonymous", "roles"}) keys_.push_back({"", table});
  for (const char* name : {"name", "password_hash", "secret_hash"})
    keys_.push_back({"users", name});
  keys_.push_back({"roles", "name"});
  for (const char* table : {"users", "anonymous", "roles"}) {
    for (const char* name : {"publish", "subscribe", "queues", "manage", "presence", "deny",
                             "monitor", "admin", "max_connections", "max_subscriptions"}) {
      keys_.push_back({table, name});
    }
  }
  for (const char* table : {"users", "anonymous"}) {
    for (const char* name : {"role", "namespaces"}) keys_.push_back({table, name});
  }
  for (const char* table : {"queues", "history", "namespaces"}) keys_.push_back({"", table});
  for (const char* name : {"name", "patterns", "attempts", "backoff", "deadline", "max", "ttl",
                           "memory", "namespace"}) {
    keys_.push_back({"queues", name});
  }
  for (const char* name : {"pattern", "count", "age", "namespace"})
    keys_.push_back({"history", name});
  for (const char* name : {"name", "max_connections", "max_queues", "max_memory", "max_disk"}) {
    keys_.push_back({"namespaces", name});
  }
}

const ConfigKeys::Key* ConfigKeys::nearest(std::string_view table, std::string_view name) const {
  const Key* best = nullptr;
  std::size_t best_score = SIZE_MAX;
  for (const Key& key : keys_) {
    if (const auto score = key_distance(table, name, key); score && *score < best_score) {
      best_score = *score;
      best = &key;
    }
  }
  return best;
}

std::string normal_key(std::string_view written) {
  std::string key;
  for (const char c : written) key += c == '-' ? '_' : core::to_lower(c);
  return key;
}

bool ConfigKeys::is_table(std::string_view key) const {
  return !key.empty() && std::ranges::count(keys_, key, &Key::table) > 0;
}

bool ConfigKeys::is_known(std::string_view key) const {
  return std::ranges::any_of(
      keys_, [&](const Key& known) { return joined(known.table, '.', known.name) == key; });
}

std::string ConfigKeys::advice(std::string_view table, std::string_view name) const {
  if (table == "users" && name == "secret") {
    return "the file holds no secrets, so put the hash that `hollerd secret` prints in secret_hash";
  }
  if (table == "tokens" && name == "secret") {
    return "the file holds no secrets, so put it in a file of its own, and name that in "
           "secret_file";
  }
  if ((table == "users" || table == "anonymous") && (name == "roles" || name == "namespace")) {
    return fmt::format("did you mean {}? It takes one name or a list",
                       name == "roles" ? "role" : "namespaces");
  }
  if (table == "users" && name.starts_with("pass") && !name.ends_with("hash")) {
    return "the file holds no passwords, so put what `hollerd hash-password` prints in "
           "password_hash";
  }
  const Key* key = nearest(table, name);
  if (key == nullptr) {
    if (table.empty()) return "`hollerd --help` lists the settings";
    std::vector<std::string_view> names;
    for (const Key& known : keys_) {
      if (known.table == table) names.push_back(known.name);
    }
    return fmt::format("{} takes {}", heading(table), fmt::join(names, ", "));
  }
  if (key->table.empty() && is_table(key->name))
    return fmt::format("did you mean {}?", heading(key->name));
  if (key->table == table) return fmt::format("did you mean {}?", key->name);
  const std::string place = key->table.empty() ? "at the top of the file, before any table"
                                               : "under " + heading(key->table);
  return key->name == name ? "it belongs " + place
                           : fmt::format("did you mean {}, {}?", key->name, place);
}

}  // namespace holler::app
