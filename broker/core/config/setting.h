#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "broker/core/text/text.h"

namespace holler::core {

// Placeholders that the command line and the file treat specially.
constexpr std::string_view kFilePlaceholder = "FILE";
constexpr std::string_view kListPlaceholder = "LIST";
constexpr std::string_view kSwitchPlaceholder = "SWITCH";  // Its flag needs no value.

// One setting, bound to the variable that holds its value. Its flag, environment variable, key in
// the file, help and completions are all made from this.
struct Setting {
  std::string key;  // As in the file: "max_memory", or "tls.key" for `key` under [tls].
  std::string help;
  std::string_view placeholder;  // For its value in --help: "SIZE".
  std::string expected;          // For errors: "a size of 1MiB or more".
  // False if the text is not a valid value. A relative path starts at `base`.
  std::function<bool(std::string_view text, const std::filesystem::path& base)> store;
  std::function<std::string()> show;
  std::string default_text;  // For --help.
  bool reloads = false;      // A running broker takes a new value.
  bool secret = false;       // No message repeats its value.
};

// How one type of value is parsed and shown. value_types.h has the common ones.
template <class T>
struct ValueType {
  std::string_view placeholder;
  std::string expected;
  std::function<std::optional<T>(std::string_view)> parse;
  std::function<std::string(const T&)> show;
};

// `target` must outlive the result. Its present value is the default, which --help shows unless
// `default_text` describes it better.
template <class T>
Setting make_setting(std::string_view key, T& target, const ValueType<T>& type,
                     std::string_view help, std::string_view default_text = {}) {
  const auto store = [&target, parse = type.parse](
                         std::string_view text,
                         [[maybe_unused]] const std::filesystem::path& base) {
    std::optional<T> value = parse(trim_blanks(text));
    if (!value) return false;
    if constexpr (std::is_same_v<T, std::filesystem::path>) value = base / *value;
    target = std::move(*value);
    return true;
  };
  return {.key = std::string(key),
          .help = std::string(help),
          .placeholder = type.placeholder,
          .expected = type.expected,
          .store = store,
          .show = [&target, show = type.show] { return show(target); },
          .default_text = default_text.empty() ? type.show(target) : std::string(default_text)};
}

}  // namespace holler::core
