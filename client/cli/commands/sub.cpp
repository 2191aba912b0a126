#include "client/cli/commands/commands.h"
#include "client/cli/follower.h"

namespace holler::cli {
namespace {

class Sub final : public Command {
  void declare(Arguments& arguments) override {
    arguments.optional("PATTERN", pattern_, "Such as 'orders.*'; by default '#', all but the room");
    follower_.declare(arguments);
  }

  void run(const Context& context) override {
    Client client = context.connect_to_listen();
    follower_.follow(client, pattern_.value_or("#"), context.output,
                     [](const Message&) { return true; });
  }

  std::optional<std::string> pattern_;
  Follower follower_;
};

}  // namespace

void add_sub(Arguments& holler) {
  holler.subcommand({"sub", "subscribe"}, "Print messages as they come", std::make_unique<Sub>());
}

}  // namespace holler::cli
