#include "client/common/usage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/common/spelling.h"

#include "client/common/token.h"

namespace holler::usage {
namespace {

std::string_view without_dashes(std::string_view word) {
  while (word.starts_with('-')) word.remove_prefix(1);
  return word;
}

std::string nearest_flag(const Command& command, std::string_view word) {
  std::vector<std::string> names;
  for (const Flag& flag : all_flags(command)) names.emplace_back(without_dashes(flag.names.back()));
  const auto name = nearest(without_dashes(word.substr(0, word.find('='))), names);
  return name ? "--" + *name : "";
}

std::string nearest_command(const Command& command, std::string_view word) {
  std::vector<std::string> names;
  std::vector<std::string> nested;  // For "create" without "queue" before it.
  for (const Command& child : command.commands) {
    names.insert(names.end(), child.names.begin(), child.names.end());
    for (const Command& grandchild : child.commands) {
      if (grandchild.names.front() != word) continue;
      nested.push_back(fmt::format("{} {}", child.names.front(), word));
    }
  }
  if (!nested.empty()) return fmt::format("{}", fmt::join(nested, " or "));
  return nearest(word, names).value_or("");
}

}  // namespace

std::vector<const Command*> all_commands(const Command& command) {
  std::vector<const Command*> all{&command};
  for (const Command& child : command.commands) {
    const std::vector<const Command*> below = all_commands(child);
    all.insert(all.end(), below.begin(), below.end());
  }
  return all;
}

std::vector<Flag> all_flags(const Command& command) {
  std::vector<Flag> all = command.flags;
  all.insert(all.end(), command.inherited_flags.begin(), command.inherited_flags.end());
  return all;
}

std::string synopsis(const Command& command) {
  std::string text = command.path + " [FLAGS]";
  for (const Argument& argument : command.arguments) {
    text += argument.required ? " " + argument.name : " [" + argument.name + "]";
  }
  return command.commands.empty() ? text : text + " [COMMAND]";
}

std::string label(const Flag& flag) {
  return fmt::format("{}{}{}", fmt::join(flag.names, ", "), flag.value.empty() ? "" : " ",
                     flag.value);
}

std::string explanation(const Flag& flag) {
  return flag.default_value.empty() ? flag.help
                                    : fmt::format("{} ({})", flag.help, flag.default_value);
}

std::string suggestion(const Command& command, std::string_view word) {
  std::string intended = word.starts_with('-') ? "" : nearest_command(command, word);
  if (intended.empty()) intended = nearest_flag(command, word);
  return intended.empty() ? intended : fmt::format("; did you mean {}?", intended);
}

std::string without_secret(std::string_view word) {
  if (has_token_form(word)) return "eyJ...";
  const std::size_t at = word.rfind('@');
  const std::size_t colon = word.find(':');
  const std::size_t equals = word.find('=');
  if (at != std::string_view::npos && colon < at && colon < equals) {
    return fmt::format("{}:...", word.substr(0, colon));
  }
  if (equals == std::string_view::npos) return std::string(word);
  return fmt::format("{}{}", word.substr(0, equals), word.starts_with('-') ? "" : "=...");
}

}  // namespace holler::usage
