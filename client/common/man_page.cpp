#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "client/common/usage.h"

namespace holler::usage {
namespace {

// One line that roff prints as it is. Unescaped, it would turn some of these into typographic
// forms, which a shell does not take.
std::string roff(std::string_view text) {
  constexpr std::string_view kSpecial = "\\-'\"`~^\n";
  constexpr const char* kEscapes[] = {R"(\e)",   R"(\-)",   R"(\(aq)", R"(\(dq)",
                                      R"(\(ga)", R"(\(ti)", R"(\(ha)", " "};
  std::string line = text.starts_with('.') ? R"(\&)" : "";
  for (const char c : text) {
    const std::size_t index = kSpecial.find(c);
    line += index == std::string_view::npos ? std::string(1, c) : kEscapes[index];
  }
  return line;
}

std::string man_item(std::string_view name, std::string_view help) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(name), roff(help));
}

std::string man_flags(const Command& command) {
  std::string text;
  for (const Argument& argument : command.arguments) text += man_item(argument.name, argument.help);
  for (const Flag& flag : command.flags) text += man_item(label(flag), explanation(flag));
  return text;
}

std::string man_examples(const Command& command) {
  std::string text;
  for (const Example& example : command.examples) {
    text += fmt::format(".PP\n{}:\n.RS 4\n.nf\n{}\n.fi\n.RE\n", roff(example.purpose),
                        roff(example.line));
  }
  return text;
}

std::string man_command(const Command& command) {
  std::string text =
      fmt::format(".SS \"{}\"\n{}.\n", roff(synopsis(command)), roff(command.summary));
  if (command.names.size() > 1) {
    text += roff(fmt::format("Its names are {}.", fmt::join(command.names, " and "))) + '\n';
  }
  if (!command.notes.empty()) text += roff(command.notes) + '\n';
  return text + man_flags(command) + man_examples(command);
}

}  // namespace

std::string man_page(const Program& program) {
  const Command& root = program.root;
  std::string title = root.path;
  std::ranges::transform(title, title.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  // No date, so that a build is reproducible. No hyphenation, which would split flags.
  std::string page = fmt::format(".TH {} {} \"\" \"Holler {}\" \"Holler Manual\"\n.nh\n.ad l\n",
                                 roff(title), program.man_section, roff(program.version));
  page += fmt::format(".SH NAME\n{} \\- {}\n", roff(root.path), roff(root.summary));
  page += fmt::format(".SH SYNOPSIS\n{}\n", roff(synopsis(root)));
  page += fmt::format(".SH DESCRIPTION\n{}\n", roff(root.notes));
  page += ".SH EXAMPLES\n" + man_examples(root);
  page += ".SH OPTIONS\n" + man_flags(root);
  page += ".SH COMMANDS\n";
  for (const Command* command : all_commands(root)) {
    if (command != &root) page += man_command(*command);
  }
  return page;
}

}  // namespace holler::usage
