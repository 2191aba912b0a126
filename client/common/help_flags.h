#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "client/common/usage.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace holler::usage {

// Answers --help, `help`, --version, --man-page and --completion for a program. CLI11 only parses,
// because its own help differs from release to release.
class HelpFlags {
 public:
  // `app` must outlive this, and allow at most one subcommand.
  HelpFlags(CLI::App& app, std::string version, int man_section);

  void add_example(const CLI::App& command, Example example);

  // Call once, when all flags and commands are declared. False if the command line asked for one
  // of the texts, which has then been printed. Throws a std::runtime_error for the user.
  bool parse(int argc, char** argv);

  // As usage::suggestion, for the subcommand that parse() found.
  std::string suggest(std::string_view word) const;

 private:
  void declare();
  Command describe(const CLI::App& app, const Command* parent) const;
  const Command& parsed_command() const;
  std::string requested_text() const;

  CLI::App& app_;
  Program program_;
  std::map<const CLI::App*, std::vector<Example>> examples_;
  std::vector<std::string> help_words_;
  std::string shell_;
};

}  // namespace holler::usage
