#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "client/common/usage.h"

namespace holler::usage {
namespace {

constexpr std::size_t kLineWidth = 80;
constexpr std::size_t kWidestLabel = 26;

using Rows = std::vector<std::pair<std::string, std::string>>;

// Continues `line`, which is `indent` wide, with `text`, and indents further lines as much.
std::string wrap_words(std::string line, std::size_t indent, const std::string& text) {
  std::string lines;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > indent && line.size() + 1 + word.size() > kLineWidth) {
      lines += std::exchange(line, std::string(indent, ' ')) + '\n';
    }
    line.append(line.size() > indent ? " " : "").append(word);
  }
  return lines + line + '\n';
}

std::string help_section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return {};
  std::size_t width = 0;
  for (const auto& [name, help] : rows) {
    if (name.size() <= kWidestLabel) width = std::max(width, name.size());
  }
  std::string text = fmt::format("\n{}:\n", title);
  for (const auto& [name, help] : rows) {
    const bool fits = name.size() <= width;
    if (!fits) text += fmt::format("  {}\n", name);
    text += wrap_words(fmt::format("  {:<{}}  ", fits ? name : "", width), width + 4, help);
  }
  return text;
}

}  // namespace

std::string help_text(const Command& command) {
  Rows commands;
  for (const Command& child : command.commands) {
    commands.emplace_back(fmt::format("{}", fmt::join(child.names, ", ")), child.summary);
  }
  Rows arguments;
  for (const Argument& each : command.arguments) arguments.emplace_back(each.name, each.help);
  Rows flags;
  for (const Flag& flag : command.flags) flags.emplace_back(label(flag), explanation(flag));

  std::string text = wrap_words("", 0, command.summary + ".");
  text += fmt::format("\nUsage: {}\n", synopsis(command));
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.line);
  }
  text += help_section("Commands", commands) + help_section("Arguments", arguments) +
          help_section("Flags", flags);
  if (!command.inherited_flags.empty()) {
    text += fmt::format("\nIt also takes the flags that `{} --help` lists.\n",
                        command.path.substr(0, command.path.find(' ')));
  }
  return command.notes.empty() ? text : text + '\n' + wrap_words("", 0, command.notes);
}

}  // namespace holler::usage
