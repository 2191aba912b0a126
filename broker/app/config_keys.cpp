#include "broker/app/config_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "broker/app/setting.h"
#include "broker/core/text/text.h"
#include "client/common/spelling.h"

namespace holler::app {
namespace {

struct Key {
  std::string table;
  std::string name;
};

const std::vector<Key>& all_keys() {
  static const std::vector<Key> kKeys = [] {
    std::vector<Key> keys;
    Options options;
    for (const Setting& setting : settings_of(options)) {
      const std::size_t dot = setting.key.find('.');
      keys.push_back(dot == std::string::npos
                         ? Key{"", setting.key}
                         : Key{setting.key.substr(0, dot), setting.key.substr(dot + 1)});
    }
    for (const char* table : {"tls", "http", "users", "anonymous"}) keys.push_back({"", table});
    for (const char* name : {"name", "password_hash"}) keys.push_back({"users", name});
    for (const char* table : {"users", "anonymous"}) {
      for (const char* name :
           {"publish", "subscribe", "queues", "admin", "max_connections", "max_subscriptions"}) {
        keys.push_back({table, name});
      }
    }
    return keys;
  }();
  return kKeys;
}

std::string joined(std::string_view table, char separator, std::string_view name) {
  return table.empty() ? std::string(name) : fmt::format("{}{}{}", table, separator, name);
}

std::string heading(std::string_view table) {
  return table == "users" ? "[[users]]" : fmt::format("[{}]", table);
}

// Lower is likelier, and nothing at all if the two are unrelated.
std::optional<std::size_t> remoteness(std::string_view table, std::string_view name,
                                      const Key& key) {
  // As in a flag, where the table is part of the name.
  if (joined(key.table, '_', key.name) == joined(table, '_', name)) return 0;
  if (key.name == name) return 1;
  const std::size_t elsewhere = key.table == table ? 0 : 10;
  const std::size_t edits = usage::edit_distance(name, key.name);
  if (edits <= 2 && 2 * edits <= key.name.size()) return elsewhere + 1 + edits;
  // Such as `cert` and `username`.
  const bool is_short_form = name.size() >= 3 && key.name.find(name) != std::string::npos;
  if (is_short_form || name.find(key.name) != std::string_view::npos) return elsewhere + 4;
  return std::nullopt;
}

const Key* nearest_key(std::string_view table, std::string_view name) {
  const Key* nearest = nullptr;
  std::size_t least = SIZE_MAX;
  for (const Key& key : all_keys()) {
    if (const auto score = remoteness(table, name, key); score && *score < least) {
      least = *score;
      nearest = &key;
    }
  }
  return nearest;
}

}  // namespace

std::string normal_key(std::string_view written) {
  std::string key;
  for (const char c : written) key += c == '-' ? '_' : core::to_lower(c);
  return key;
}

bool is_table_name(std::string_view key) {
  return !key.empty() && std::ranges::count(all_keys(), key, &Key::table) > 0;
}

bool is_known_key(std::string_view key) {
  return std::ranges::any_of(
      all_keys(), [&](const Key& known) { return joined(known.table, '.', known.name) == key; });
}

std::string advice_on_key(std::string_view table, std::string_view name) {
  if (table == "users" && (name.starts_with("pass") || name == "secret") &&
      !name.ends_with("hash")) {
    return "the file holds no passwords, so put what `hollerd hash-password` prints in "
           "password_hash";
  }
  const Key* key = nearest_key(table, name);
  if (key == nullptr) {
    if (table.empty()) return "`hollerd --help` lists the settings";
    std::vector<std::string_view> names;
    for (const Key& known : all_keys()) {
      if (known.table == table) names.push_back(known.name);
    }
    return fmt::format("{} takes {}", heading(table), fmt::join(names, ", "));
  }
  if (is_table_name(key->name)) return fmt::format("did you mean {}?", heading(key->name));
  if (key->table == table) return fmt::format("did you mean {}?", key->name);
  const std::string place = key->table.empty() ? "at the top of the file, before any table"
                                               : "under " + heading(key->table);
  return key->name == name ? "it belongs " + place
                           : fmt::format("did you mean {}, {}?", key->name, place);
}

}  // namespace holler::app
