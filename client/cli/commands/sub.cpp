#include "client/cli/commands/commands.h"
#include "client/cli/output/print_loop.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

class Sub final : public Command {
  void declare(Arguments& arguments) override {
    arguments.optional("PATTERN", pattern_, "Such as 'orders.*'; by default '#', all but the room");
    arguments.number("--last", options_.last, "Start with this many of each topic, from history");
    arguments.number("--after", options_.after, "Start in history after this seq; 0 is all of it");
    arguments.exclusive({"--last", "--after"});
    arguments.flag("--history-only", options_.history_only,
                   "End when history is printed; all of it by default");
    print_loop_.declare(arguments);
  }

  void run(const Context& context) override {
    if (options_.history_only && !options_.last && !options_.after) options_.after = 0;
    Client client =
        options_.last || options_.after ? context.connect_to_resume() : context.connect_to_listen();
    const std::string pattern = pattern_.value_or("#");
    Inbox inbox = client.subscribe(pattern, options_);
    try {
      print_loop_.run("subscribed to " + pattern, context.output,
                      [&](Duration wait) { return inbox.next(wait); });
    } catch (const Error& error) {
      if (error.code() == Error::kEndOfHistory) return;
      throw;
    }
    if (options_.history_only && interrupted()) throw Interrupted();
  }

  std::optional<std::string> pattern_;
  SubscribeOptions options_;
  PrintLoop print_loop_;
};

}  // namespace

void add_sub(Arguments& holler) {
  holler.subcommand({"sub", "subscribe"}, "Print messages as they come", std::make_unique<Sub>())
      .example("Follow some topics", "holler sub 'orders.*'")
      .example("Start with the latest of each, after `holler keep add`",
               "holler sub 'prices.*' --last 1 --json")
      .example("Print what is kept, and end", "holler sub 'prices.*' --history-only");
}

}  // namespace holler::cli
