#include "client/cli/commands/commands.h"
#include "client/cli/output/print_loop.h"

namespace holler::cli {
namespace {

class Sub final : public Command {
  void declare(Arguments& arguments) override {
    arguments.optional("PATTERN", pattern_, "Such as 'orders.*'; by default '#', all but the room");
    arguments.number("--last", options_.last, "Start with this many of each topic, from history");
    arguments.number("--after", options_.after, "Start in history after this seq; 0 is all of it");
    arguments.exclusive({"--last", "--after"});
    print_loop_.declare(arguments);
  }

  void run(const Context& context) override {
    Client client =
        options_.last || options_.after ? context.connect_to_resume() : context.connect_to_listen();
    const std::string pattern = pattern_.value_or("#");
    Inbox inbox = client.subscribe(pattern, options_);
    print_loop_.run("subscribed to " + pattern, context.output,
                    [&](Duration wait) { return inbox.next(wait); });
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
               "holler sub 'prices.*' --last 1 --json");
}

}  // namespace holler::cli
