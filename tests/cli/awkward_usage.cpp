// Prints the man page or a completion script of a program whose descriptions are full of what
// roff and shells treat as syntax.

#include <cstdio>
#include <string>

#include "client/common/usage.h"

int main(int argc, char** argv) {
  namespace usage = holler::usage;
  if (argc != 3) return 2;
  const std::string kind = argv[1];
  const std::string text = argv[2];
  const usage::Command child{.path = "awkward run", .names = {"run"}, .summary = text};
  const usage::Command root{
      .path = "awkward",
      .names = {"awkward"},
      .summary = "A test",
      .flags = {{.names = {"--first"}, .help = text}, {.names = {"--second"}, .help = "Plain"}},
      .examples = {{text, text}},
      .notes = text,
      .commands = {child}};
  if (kind == "man") std::fputs(usage::man_page({root, "1"}).c_str(), stdout);
  if (kind == "zsh") std::fputs(usage::zsh_completion(root).c_str(), stdout);
  if (kind == "fish") std::fputs(usage::fish_completion(root).c_str(), stdout);
  return 0;
}
