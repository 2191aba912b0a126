#include "client/cli/commands/commands.h"
#include "client/cli/commands/list_storage.h"

namespace holler::cli {
namespace {

class KeepAdd final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("PATTERN", pattern_, "Which topics to keep");
    arguments.number("-n,--count", settings_.count, "Messages for each topic (1000)");
    arguments.duration("--age", settings_.age, "Let older messages go");
  }
  void run(const Context& context) override { context.connect().keep(pattern_, settings_); }

  std::string pattern_;
  KeepSettings settings_;
};

class KeepForget final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("PATTERN", pattern_, "As it was added");
  }
  void run(const Context& context) override { context.connect().forget(pattern_); }

  std::string pattern_;
};

}  // namespace

void add_keep(Arguments& holler) {
  Arguments& keep = holler.subcommand({"keep"}, "Manage the history of topics", nullptr)
                        .example("Keep the history of some topics", "holler keep add 'prices.*'")
                        .example("See what is kept", "holler keep list");
  keep.subcommand({"add"}, "Keep history, or change how much", std::make_unique<KeepAdd>())
      .example("Keep the last 10 of each topic, for a day",
               "holler keep add 'prices.*' --count 10 --age 1d");
  keep.subcommand({"list"}, "List what is kept",
                  std::make_unique<ListStorage<KeepRule>>(&Storage::kept, "rule"))
      .example("List the rules for a script", "holler keep list --json");
  keep.subcommand({"forget"}, "Stop keeping history, and delete it", std::make_unique<KeepForget>())
      .example("Undo `keep add`", "holler keep forget 'prices.*'");
}

}  // namespace holler::cli
