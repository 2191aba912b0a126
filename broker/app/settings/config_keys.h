#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/core/config/setting.h"

namespace holler::app {

// In lower case, with underscores for hyphens.
std::string normal_key(std::string_view written);

// The keys that the file may have. One in a table is named "table.key".
class ConfigKeys {
 public:
  struct Key {
    std::string table;  // Empty for the top of the file.
    std::string name;
  };

  explicit ConfigKeys(const std::vector<core::Setting>& settings);

  bool is_table(std::string_view key) const;
  bool is_known(std::string_view key) const;
  // What the writer of an unknown key most likely meant.
  std::string advice(std::string_view table, std::string_view name) const;

 private:
  const Key* nearest(std::string_view table, std::string_view name) const;

  std::vector<Key> keys_;
};

}  // namespace holler::app
