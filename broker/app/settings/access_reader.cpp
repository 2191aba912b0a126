#include "broker/app/settings/access_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/auth/password.h"
#include "broker/auth/secret.h"
#include "broker/core/config/value_types.h"
#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::app {

// Whatever a table refers to is read before it, wherever the file has it.
void AccessReader::take_tables(std::vector<TomlEntry>& entries) {
  const auto take = [&](std::string_view name, const auto& read) {
    const auto found = std::ranges::find(entries, name, &TomlEntry::name);
    if (found == entries.end()) return;
    read(*found);
    entries.erase(found);
  };
  take("namespaces", [this](const TomlEntry& entry) {
    for (const toml::table* each : toml_.tables_in(entry, "namespace")) read_namespace(*each);
  });
  take("roles", [this](const TomlEntry& entry) {
    for (const toml::table* each : toml_.tables_in(entry, "role")) read_role(*each);
  });
  take("users", [this](const TomlEntry& entry) {
    for (const toml::table* each : toml_.tables_in(entry, "user")) read_user(*each);
  });
  take("anonymous", [this](const TomlEntry& entry) { read_anonymous(entry); });
}

void AccessReader::read_namespace(const toml::table& table) {
  core::NamespaceSettings settings;
  for (const TomlEntry& entry : toml_.entries_of(table, "namespaces")) {
    if (entry.name == "name") settings.name = entry.text();
    if (entry.name == "max_connections") settings.max_connections = read_cap(entry);
    if (entry.name == "max_queues") settings.max_queues = read_cap(entry);
    if (entry.name == "max_memory") settings.max_memory = read_size_cap(entry);
    if (entry.name == "max_disk") settings.max_disk = read_size_cap(entry);
  }
  if (settings.name.empty()) {
    toml_.refuse(table.source(), R"(this namespace has no name; add name = "...")");
  }
  if (const auto refusal = core::check_namespace_name(settings.name)) {
    toml_.refuse(table.source(), refusal->text);
  }
  toml_.refuse_repeat("namespace", settings.name, table.source());
  namespace_names_.insert(settings.name);
  // Half of the table stays free for those that the store and other brokers have.
  if (constexpr std::size_t kMost = core::NamespaceTable::kCapacity / 2;
      file_.access.namespaces.size() == kMost) {
    toml_.refuse(table.source(), fmt::format("a broker may have {} namespaces", kMost));
  }
  file_.access.namespaces.push_back(std::move(settings));
}

void AccessReader::check_namespace(const TomlEntry& entry, const std::string& name) const {
  if (namespace_names_.contains(name)) return;
  toml_.refuse(entry.value->source(),
               "there is no namespace " + core::quote(name) + "; add it under [[namespaces]]");
}

void AccessReader::read_role(const toml::table& table) {
  std::string name;
  core::Rights rights;
  for (const TomlEntry& entry : toml_.entries_of(table, "roles")) {
    if (entry.name == "name") name = read_name(entry, "role");
    read_right(entry, rights);
  }
  if (name.empty()) toml_.refuse(table.source(), R"(this role has no name; add name = "...")");
  file_.access.roles.emplace(std::move(name), std::move(rights));
}

void AccessReader::read_user(const toml::table& table) {
  core::User user;
  const std::vector<TomlEntry> entries = toml_.entries_of(table, "users");
  for (const TomlEntry& entry : entries) {
    if (entry.name == "name") {
      user.name = read_name(entry, "user");
    } else if (entry.name == "password_hash") {
      user.password_hash = entry.text();
      if (!auth::is_password_hash(user.password_hash)) {
        toml_.refuse_value(entry, "the whole line that `hollerd hash-password` prints");
      }
    } else if (entry.name == "secret_hash") {
      user.secret_hash = entry.text();
      if (!auth::is_secret_hash(user.secret_hash)) {
        toml_.refuse_value(entry,
                           "the hash that `hollerd secret` prints, which starts with sha256:");
      }
    }
  }
  read_membership(entries, user);
  if (user.name.empty()) toml_.refuse(table.source(), R"(this user has no name; add name = "...")");
  if (user.password_hash.empty() && user.secret_hash.empty()) {
    file_.user_without_password = toml_.place(table.source());
  }
  user.rights.fill_in(user.name);
  file_.access.users.push_back(std::move(user));
}

void AccessReader::read_anonymous(const TomlEntry& entry) {
  core::User& user = file_.access.anonymous.emplace();
  read_membership(toml_.entries_under(entry), user);
  core::Rights filled_in = user.rights;
  filled_in.fill_in("");
  if (filled_in != user.rights) {
    toml_.refuse(entry.value->source(), "an anonymous client has no name for {user} to stand for");
  }
}

std::string AccessReader::read_name(const TomlEntry& entry, std::string_view noun) {
  std::string name = entry.text();
  if (name.empty() || name.size() > core::kMaxUserNameSize || !core::is_printable(name) ||
      name.find_first_of(" :") != std::string::npos) {
    toml_.refuse_value(entry, fmt::format("1 to {} printable bytes, with no blank or colon",
                                          core::kMaxUserNameSize));
  }
  if (const auto invisible = unicode::find_invisible(name)) {
    toml_.refuse(entry.value->source(),
                 "this name has " + invisible->description() + "; remove it");
  }
  toml_.refuse_repeat(noun, name, entry.value->source());
  return name;
}

void AccessReader::read_membership(const std::vector<TomlEntry>& entries, core::User& user) const {
  for (const TomlEntry& entry : entries) {
    read_right(entry, user.rights);
    if (entry.name != "namespaces") continue;
    user.namespaces = toml_.read_names(entry);
    for (const std::string& name : user.namespaces) {
      if (name != core::kEveryNamespace) check_namespace(entry, name);
    }
  }
  const auto roles = std::ranges::find(entries, "role", &TomlEntry::name);
  if (roles == entries.end()) return;
  for (const std::string& name : toml_.read_names(*roles)) {
    const auto role = file_.access.roles.find(name);
    if (role == file_.access.roles.end()) {
      toml_.refuse(roles->value->source(),
                   "there is no role " + core::quote(name) + "; add it under [[roles]]");
    }
    user.rights.add(role->second);
  }
}

void AccessReader::read_right(const TomlEntry& entry, core::Rights& rights) const {
  for (const auto& [name, list] : core::kPatternLists) {
    if (entry.name == name) rights.*list = toml_.read_patterns(entry, core::check_grant);
  }
  if (entry.name == "max_connections") rights.max_connections = read_cap(entry);
  if (entry.name == "max_subscriptions") rights.max_subscriptions = read_cap(entry);
  if (entry.name == "monitor") rights.monitor = toml_.read_switch(entry);
  if (entry.name == "admin") rights.admin = toml_.read_switch(entry);
}

// 0 is refused, because some would mean "none" by it and others "any number".
std::size_t AccessReader::read_cap(const TomlEntry& entry) const {
  const auto cap = core::parse_number(entry.text()).value_or(0);
  if (cap == 0) toml_.refuse_value(entry, "a number above 0; leave it out for no cap");
  return cap;
}

std::size_t AccessReader::read_size_cap(const TomlEntry& entry) const {
  const core::ValueType<std::size_t> size = core::size_from(core::kKiB);
  const std::optional<std::size_t> cap = size.parse(entry.text());
  if (!cap) toml_.refuse_value(entry, size.expected + "; leave it out for no cap");
  return *cap;
}

}  // namespace holler::app
