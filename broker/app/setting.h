#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/app/options.h"

namespace holler::app {

constexpr std::string_view kFileKind = "FILE";
constexpr std::string_view kListKind = "LIST";
constexpr std::string_view kSwitchKind = "SWITCH";  // Its flag needs no value.

// A row of the one table that flags, variables, the file and --help are all made from.
struct Setting {
  std::string key;  // As in the file: "max_memory", or "tls.key" for `key` under [tls].
  std::string help;
  std::string_view kind;  // "SIZE"
  std::string expected;   // "a size of 1MiB or more"
  // False if the text is no such value. A relative path starts at `base`.
  std::function<bool(std::string_view text, const std::filesystem::path& base)> store;
  std::function<std::string()> show;
  std::string initial;   // For --help.
  bool reloads = false;  // A running broker takes a new value.
  bool secret = false;   // No message repeats its value.
};

// Every setting, each bound to its place in `options`.
std::vector<Setting> settings_of(Options& options);

std::string flag_for(std::string_view key);      // "--tls-client-ca"
std::string variable_for(std::string_view key);  // "HOLLER_TLS_CLIENT_CA"

// true, yes, on or 1, and their opposites.
std::optional<bool> parse_switch(std::string_view text);

}  // namespace holler::app
