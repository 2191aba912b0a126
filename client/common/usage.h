#pragma once

#include <string>
#include <string_view>
#include <vector>

// A description of a program's command line, and the texts that are made from it.
namespace holler::usage {

// The command that explains the others. Its arguments are their names.
constexpr std::string_view kHelpCommand = "help";

struct Flag {
  std::vector<std::string> names;  // With their dashes, and the long one last.
  // Empty if it takes none. Shells complete FILE, DIR, and choices such as "text|json".
  std::string value;
  std::string help;
  std::string default_value;  // Empty if there is none to show.
  bool inherited = true;      // Whether it also applies to subcommands.
};

struct Argument {
  std::string name;
  std::string help;
  bool required = false;
};

struct Example {
  std::string purpose;
  std::string line;  // As typed in a shell.
};

struct Command {
  std::string path;                // "holler queue create"
  std::vector<std::string> names;  // "create", and then any aliases.
  std::string summary;
  std::vector<Argument> arguments;
  std::vector<Flag> flags;
  std::vector<Flag> inherited_flags;
  std::vector<Example> examples;
  std::string notes;  // One paragraph.
  std::vector<Command> commands;
};

struct Program {
  Command root;
  std::string version;
  int man_section = 1;
};

// The command and all below it, each before its subcommands.
std::vector<const Command*> all_commands(const Command& command);
// Its own flags, and then those that it inherits.
std::vector<Flag> all_flags(const Command& command);
std::string synopsis(const Command& command);  // "holler pub [FLAGS] TOPIC [TEXT]"
std::string label(const Flag& flag);           // "-n, --count N"
std::string explanation(const Flag& flag);     // Its help, and its default.

// "; did you mean --count?" for a mistyped flag or subcommand, or nothing if none is near.
std::string suggestion(const Command& command, std::string_view word);
// The part of an argument that an error may quote: a mistyped flag or a URL may hold a password.
std::string without_secret(std::string_view word);

std::string help_text(const Command& command);
std::string man_page(const Program& program);
std::string bash_completion(const Command& root);
std::string zsh_completion(const Command& root);
std::string fish_completion(const Command& root);

}  // namespace holler::usage
