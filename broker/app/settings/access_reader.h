#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "broker/app/settings/config_file.h"
#include "broker/app/settings/toml_reader.h"

namespace holler::app {

// Reads the tables that say who may do what, and where: [[namespaces]], [[roles]], [[users]] and
// [anonymous].
class AccessReader {
 public:
  AccessReader(TomlReader& toml, ConfigFile& file) : toml_(toml), file_(file) {}

  // Takes its tables out of the file's top level.
  void take_tables(std::vector<TomlEntry>& entries);
  // Refuses unless the file has a namespace of that name.
  void check_namespace(const TomlEntry& entry, const std::string& name) const;

 private:
  void read_namespace(const toml::table& table);
  void read_role(const toml::table& table);
  void read_user(const toml::table& table);
  void read_anonymous(const TomlEntry& entry);

  std::string read_name(const TomlEntry& entry, std::string_view noun);
  // The keys that a user and the anonymous user share.
  void read_membership(const std::vector<TomlEntry>& entries, core::User& user) const;
  void read_right(const TomlEntry& entry, core::Rights& rights) const;
  std::size_t read_cap(const TomlEntry& entry) const;
  std::size_t read_size_cap(const TomlEntry& entry) const;

  TomlReader& toml_;
  ConfigFile& file_;
  std::set<std::string> namespace_names_{std::string(core::kRootNamespaceName)};
};

}  // namespace holler::app
