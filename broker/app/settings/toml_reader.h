#pragma once

// Some malformed files trip toml++'s assertions. Without them, it rejects those files correctly.
#define TOML_ASSERT(condition) static_assert(true)

#include <toml++/toml.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "broker/app/settings/config_keys.h"
#include "broker/core/error.h"
#include "broker/core/text/units.h"

namespace holler::app {

struct TomlEntry {
  // A number or a boolean becomes the text that its flag would take. Empty for a list or a table.
  std::string text() const;

  std::string name;
  std::string key;  // With its table.
  const toml::node* value = nullptr;
};

// Reads the tables and values of one configuration file. Whatever is wrong makes it throw an error
// message that starts with "NAME:LINE: ", and repeats nothing that may be a secret.
class TomlReader {
 public:
  TomlReader(std::string name, const ConfigKeys& keys) : name_(std::move(name)), keys_(keys) {}

  toml::table parse(std::string_view text) const;

  // In the order of the file, all known, and none twice.
  std::vector<TomlEntry> entries_of(const toml::table& table, const std::string& table_name) const;
  std::vector<TomlEntry> entries_under(const TomlEntry& entry) const;
  // For [[name]], each of which is a `noun`.
  std::vector<const toml::table*> tables_in(const TomlEntry& entry, std::string_view noun) const;

  bool read_switch(const TomlEntry& entry) const;
  std::uint64_t read_number(const TomlEntry& entry) const;
  core::Duration read_time(const TomlEntry& entry) const;
  std::vector<std::string> read_patterns(const TomlEntry& entry,
                                         core::Refusal (*check)(std::string_view)) const;
  // One name counts as a list of one.
  std::vector<std::string> read_names(const TomlEntry& entry) const;

  std::string place(const toml::source_region& source) const;
  [[noreturn]] void refuse(const toml::source_region& source, std::string_view why) const;
  [[noreturn]] void refuse_value(const TomlEntry& entry, std::string_view expected) const;
  // Refuses if it has been called with this noun, name and scope before.
  void refuse_repeat(std::string_view noun, const std::string& name,
                     const toml::source_region& source, const std::string& scope = {});

 private:
  template <class T>
  T read_value(const TomlEntry& entry, std::optional<T> (*parse_text)(std::string_view),
               std::string_view expected) const;

  const std::string name_;
  const ConfigKeys& keys_;
  std::map<std::tuple<std::string_view, std::string, std::string>, toml::source_index> first_lines_;
};

}  // namespace holler::app
