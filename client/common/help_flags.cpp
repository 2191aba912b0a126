#include "client/common/help_flags.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace holler::usage {
namespace {

constexpr const char* kNotInherited = "not inherited";  // A group of flags.

Flag describe_flag(const CLI::Option& option) {
  Flag flag{.help = option.get_description(), .inherited = option.get_group() != kNotInherited};
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  if (option.get_items_expected_max() > 0) {
    flag.value = option.get_option_text();
    flag.default_value = option.get_default_str();
  }
  return flag;
}

// The option's text, if it has one, stands for its name, as in "-- COMMAND...".
Argument describe_argument(const CLI::Option& option) {
  const std::string& text = option.get_option_text();
  return {text.empty() ? option.get_name() : text, option.get_description(), option.get_required()};
}

bool belongs_to_ancestor(const CLI::Option& option, const CLI::App& app) {
  const CLI::App* parent = app.get_parent();
  return parent != nullptr && (std::ranges::count(parent->get_options(), &option) > 0 ||
                               belongs_to_ancestor(option, *parent));
}

const Command* find_subcommand(const Command& parent, const std::string& name) {
  const auto found = std::ranges::find_if(parent.commands, [&](const Command& command) {
    return std::ranges::count(command.names, CLI::detail::to_lower(name)) > 0;
  });
  return found == parent.commands.end() ? nullptr : &*found;
}

// The error does not quote the word, which might be a misplaced password.
const Command& command_named(const Command& root, const std::vector<std::string>& words) {
  const Command* command = &root;
  for (const std::string& word : words) {
    const Command* child = find_subcommand(*command, word);
    if (child == nullptr) {
      throw std::runtime_error(
          fmt::format("`{}` has no such command{}", command->path, suggestion(*command, word)));
    }
    command = child;
  }
  return *command;
}

std::string completion_for(const std::string& shell, const Command& root) {
  if (shell == "bash") return bash_completion(root);
  if (shell == "zsh") return zsh_completion(root);
  if (shell == "fish") return fish_completion(root);
  throw std::runtime_error("--completion takes bash, zsh or fish");
}

}  // namespace

HelpFlags::HelpFlags(CLI::App& app, std::string version, int man_section)
    : app_(app), program_{.version = std::move(version), .man_section = man_section} {}

void HelpFlags::add_example(const CLI::App& command, Example example) {
  examples_[&command].push_back(std::move(example));
}

bool HelpFlags::parse(int argc, char** argv) {
  declare();
  program_.root = describe(app_, nullptr);
  std::string text;
  try {
    app_.parse(argc, argv);
    text = requested_text();
  } catch (const CLI::CallForVersion&) {
    text = fmt::format("{} {}\n", app_.get_name(), program_.version);
  } catch (const CLI::CallForHelp&) {
    text = help_text(parsed_command());
  }
  if (text.empty()) return true;
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    // A reader such as `head` may have had enough.
    if (errno != EPIPE) throw std::system_error(errno, std::generic_category(), "cannot write");
  }
  return false;
}

std::string HelpFlags::suggest(std::string_view word) const {
  return suggestion(parsed_command(), word);
}

void HelpFlags::declare() {
  app_.set_version_flag("--version", program_.version)
      ->description("Print the version")
      ->group(kNotInherited);
  app_.add_flag("--man-page")->description("Print the manual, as roff")->group(kNotInherited);
  app_.add_option("--completion", shell_, "Print a script with which that shell completes words")
      ->option_text("bash|zsh|fish")
      ->group(kNotInherited);

  CLI::App& help = *app_.add_subcommand(std::string(kHelpCommand), "Explain a command");
  help.add_option("COMMAND", help_words_, "Its name")->option_text("COMMAND...");
  const CLI::App& first = *std::as_const(app_).get_subcommands({}).front();
  add_example(help, {"Show a command's flags and examples",
                     fmt::format("{} help {}", app_.get_name(), first.get_name())});
}

Command HelpFlags::describe(const CLI::App& app, const Command* parent) const {
  Command command{.path = (parent != nullptr ? parent->path + " " : "") + app.get_name(),
                  .names = app.get_aliases(),
                  .summary = app.get_description()};
  command.names.insert(command.names.begin(), app.get_name());
  if (parent == nullptr) command.notes = app.get_footer();  // Subcommands get copies of it.
  if (const auto found = examples_.find(&app); found != examples_.end()) {
    command.examples = found->second;
  }
  for (const CLI::Option* option : app.get_options()) {
    // Newer releases also list the flags that a subcommand passes on to its parent.
    if (option == app.get_help_ptr() || belongs_to_ancestor(*option, app)) continue;
    if (option->get_positional()) {
      command.arguments.push_back(describe_argument(*option));
    } else {
      command.flags.push_back(describe_flag(*option));
    }
  }
  command.flags.push_back(
      {.names = {"-h", "--help"}, .help = "Print the help", .inherited = false});
  if (parent != nullptr && app.get_fallthrough()) {
    command.inherited_flags = all_flags(*parent);
    std::erase_if(command.inherited_flags, [](const Flag& flag) { return !flag.inherited; });
  }
  for (const CLI::App* child : app.get_subcommands({})) {
    command.commands.push_back(describe(*child, &command));
  }
  return command;
}

const Command& HelpFlags::parsed_command() const {
  std::vector<std::string> words;
  for (const CLI::App* app = &app_; !app->get_subcommands().empty();) {
    app = app->get_subcommands().front();
    words.push_back(app->get_name());
  }
  return command_named(program_.root, words);
}

std::string HelpFlags::requested_text() const {
  const Command& root = program_.root;
  if (app_.got_subcommand(std::string(kHelpCommand))) {
    return help_text(command_named(root, help_words_));
  }
  if (app_.count("--man-page") > 0) return man_page(program_);
  if (app_.count("--completion") > 0) return completion_for(CLI::detail::to_lower(shell_), root);
  return {};
}

}  // namespace holler::usage
