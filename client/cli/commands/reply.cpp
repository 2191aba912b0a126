#include "client/cli/commands/commands.h"
#include "client/cli/follower.h"
#include "client/cli/payloads.h"

namespace holler::cli {
namespace {

class Reply final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("PATTERN", pattern_, "Which requests to answer");
    payloads_.declare(arguments, "The answer; without it, each request is echoed");
    arguments.headers(options_.headers);
    follower_.declare(arguments);
  }

  void run(const Context& context) override {
    Client client = context.connect_to_listen();
    const auto answer = payloads_.single(client.broker().max_payload);
    follower_.follow(client, pattern_, context.output, [&](const Message& request) {
      if (request.reply_topic().empty()) return false;
      client.reply(request, answer ? *answer : request.payload(), options_);
      return true;
    });
    client.close();
  }

  std::string pattern_;
  Payloads payloads_;
  PublishOptions options_;
  Follower follower_;
};

}  // namespace

void add_reply(Arguments& holler) {
  holler.subcommand({"reply"}, "Answer requests, and print them", std::make_unique<Reply>());
}

}  // namespace holler::cli
