// The three scripts work alike. Each walks the words before the cursor to find the current command,
// and whether a flag still waits for its value. It then offers that value, the command's flags, or
// its subcommands.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "client/common/usage.h"

namespace holler::usage {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kFileValue = "FILE";
constexpr std::string_view kDirectoryValue = "DIR";

// The syntax in which the scripts differ.
struct Shell {
  std::string (*quote)(std::string_view);
  // A word to offer, as an element of the script's list.
  std::string (*offer)(std::string_view word, std::string_view help);
  bool is_fish = false;
};

std::string escape_with_backslash(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c == '\n' || c == '\t' ? ' ' : c;
  }
  return result;
}

std::string posix_quote(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

std::string fish_quote(std::string_view text) {
  return "'" + escape_with_backslash(text, R"(\')") + "'";
}

std::string bash_offer(std::string_view word, std::string_view) { return posix_quote(word); }

std::string zsh_offer(std::string_view word, std::string_view help) {
  return posix_quote(escape_with_backslash(word, R"(\:)") + (help.empty() ? "" : ":") +
                     escape_with_backslash(help, R"(\)"));
}

std::string fish_offer(std::string_view word, std::string_view help) {
  return fish_quote(word) + R"(\t)" + fish_quote(help);
}

// A branch of a `case` or `switch` that sets one of the script's variables to a list.
std::string branch(const Shell& shell, Words keys, std::string_view variable, const Words& items) {
  if (items.empty()) return {};
  std::ranges::transform(keys, keys.begin(), shell.quote);
  if (shell.is_fish) {
    return fmt::format("      case {}\n        set {} {}\n", fmt::join(keys, " "), variable,
                       fmt::join(items, " "));
  }
  return fmt::format("      {}) {}=({}) ;;\n", fmt::join(keys, " | "), variable,
                     fmt::join(items, " "));
}

Words keys_of(const Command& command, Words names) {
  for (std::string& name : names) name.insert(0, command.path + " ");
  return names;
}

// The `value` of a flag or an argument: the name of its kind, and then any choices.
Words value_items(const Shell& shell, std::string_view value) {
  if (value.find('|') == std::string_view::npos) return {shell.quote(value)};
  Words items{"CHOICE"};
  while (!value.empty()) {
    const std::string_view choice = value.substr(0, value.find('|'));
    items.push_back(shell.offer(choice, ""));
    value.remove_prefix(std::min(choice.size() + 1, value.size()));
  }
  return items;
}

// The branches of a script's three `case` statements.
struct Branches {
  Branches(const Shell& shell, const Command& root) {
    for (const Command* command : all_commands(root)) {
      add_flags(shell, *command);
      add_operands(shell, *command);
    }
  }

  void add_flags(const Shell& shell, const Command& command) {
    Words offers;
    for (const Flag& flag : all_flags(command)) {
      offers.push_back(shell.offer(flag.names.back(), flag.help));
      if (flag.value.empty()) continue;
      steps += branch(shell, keys_of(command, flag.names), "value", value_items(shell, flag.value));
    }
    flags += branch(shell, {command.path}, "offers", offers);
  }

  void add_operands(const Shell& shell, const Command& command) {
    Words offers;
    for (const Command& child : command.commands) {
      offers.push_back(shell.offer(child.names.front(), child.summary));
      if (child.names.front() == kHelpCommand) continue;  // The same commands follow it.
      steps += branch(shell, keys_of(command, child.names), "at", {shell.quote(child.path)});
    }
    operands += branch(shell, {command.path}, "offers", offers);
    if (std::ranges::count(command.arguments, kFileValue, &Argument::name) > 0) {
      operands += branch(shell, {command.path}, "value", value_items(shell, kFileValue));
    }
  }

  std::string steps;     // By command and word: the subcommand, or the value that comes next.
  std::string flags;     // By command.
  std::string operands;  // By command: its subcommands and arguments.
};

constexpr std::string_view kBashScript = R"sh(# Completion of {name} for bash.
_{name}() {{
  local word current=$2 at=({name}) value=() offers=()
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    if ((${{#value[@]}})); then
      [[ $word == = ]] || value=()
      continue
    fi
    case "${{at[0]}} $word" in
      *' --') compopt -o default; return ;;
{steps}    esac
  done
  if ((${{#value[@]}})); then
    offers=("${{value[@]:1}}")
  elif [[ $current == -* ]]; then
    case ${{at[0]}} in
{flags}    esac
  else
    case ${{at[0]}} in
{operands}    esac
  fi
  COMPREPLY=()
  case ${{value[0]-}} in
    {file}) compopt -o default ;;
    {directory}) compopt -o dirnames ;;
  esac
  for word in "${{offers[@]}}"; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}}
complete -F _{name} {name}
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef {name}
_{name}() {{
  local word
  local -a at=({name}) value offers before=("${{(@)words[2,CURRENT-1]}}")
  if [[ $PREFIX == --*=* ]]; then
    before+=("${{PREFIX%%=*}}")
    compset -P 1 '*='
  fi
  for word in "${{before[@]}}"; do
    if (($#value)); then
      value=()
      continue
    fi
    case "$at[1] $word" in
      *' --') _files; return ;;
{steps}    esac
  done
  if (($#value)); then
    offers=("${{(@)value[2,-1]}}")
  elif [[ $PREFIX == -* ]]; then
    case $at[1] in
{flags}    esac
  else
    case $at[1] in
{operands}    esac
  fi
  case $value[1] in
    {file}) _files ;;
    {directory}) _files -/ ;;
    *) _describe {name} offers ;;
  esac
}}
# This file may be loaded from fpath, or sourced.
if [[ $funcstack[1] == _{name} ]]; then _{name} "$@"; else compdef _{name} {name}; fi
)sh";

constexpr std::string_view kFishScript = R"sh(# Completion of {name} for fish.
function __{name}_complete
  set -l at {name}
  set -l value
  set -l offers
  set -l before (commandline -opc)[2..]
  set -l current (commandline -ct)
  set -l prefix ''
  if string match -qr -- '^--[^=]+=' "$current"
    set -l parts (string split -m1 = -- "$current")
    set -a before $parts[1]
    set prefix $parts[1]=
    set current $parts[2]
  end
  for word in $before
    if set -q value[1]
      set value
      continue
    end
    switch "$at $word"
      case '* --'
        __fish_complete_path "$current"
        return
{steps}    end
  end
  if set -q value[1]
    set offers $value[2..]
  else if string match -q -- '-*' "$current"
    switch $at
{flags}    end
  else
    switch $at
{operands}    end
  end
  switch "$value[1]"
    case {file}
      set offers (__fish_complete_path "$current")
    case {directory}
      set offers (__fish_complete_directories "$current")
  end
  string join \n -- $prefix$offers
end
complete -c {name} -f -a '(__{name}_complete)'
)sh";

std::string script(std::string_view pattern, const Shell& shell, const Command& root) {
  const Branches branches(shell, root);
  return fmt::format(fmt::runtime(pattern), fmt::arg("name", root.path),
                     fmt::arg("steps", branches.steps), fmt::arg("flags", branches.flags),
                     fmt::arg("operands", branches.operands), fmt::arg("file", kFileValue),
                     fmt::arg("directory", kDirectoryValue));
}

}  // namespace

std::string bash_completion(const Command& root) {
  return script(kBashScript, {posix_quote, bash_offer}, root);
}

std::string zsh_completion(const Command& root) {
  return script(kZshScript, {posix_quote, zsh_offer}, root);
}

std::string fish_completion(const Command& root) {
  return script(kFishScript, {fish_quote, fish_offer, /*is_fish=*/true}, root);
}

}  // namespace holler::usage
