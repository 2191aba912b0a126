#include <fmt/format.h>

#include "client/cli/commands/commands.h"
#include "client/cli/input/payload_source.h"
#include "client/cli/output/message_format.h"
#include "client/cli/output/output.h"

namespace holler::cli {
namespace {

class Request final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("TOPIC", topic_, "Whom to ask");
    payloads_.declare(arguments, "The request; without it, each line of standard input is one");
    arguments.headers(options_.headers);
    arguments.duration("-t,--timeout", options_.timeout, "How long to wait for each answer (5s)");
    format_.declare(arguments);
  }

  void run(const Context& context) override {
    Client client = context.connect();
    const auto ask = [&](std::string_view payload) {
      format_.print(answer_to(client, payload), context.output);
      context.output.flush();
    };
    payloads_.for_each(client.broker().max_payload, ask, [&] { context.output.flush(); });
  }

  Message answer_to(Client& client, std::string_view payload) const {
    try {
      return client.request(topic_, payload, options_).get();
    } catch (const Error& error) {
      if (error.code() != Error::kTimeout) throw;
      throw Error(error.code(), fmt::format("{}; --timeout waits longer", error.text()));
    }
  }

  std::string topic_;
  PayloadSource payloads_;
  RequestOptions options_;
  MessageFormat format_;
};

}  // namespace

void add_request(Arguments& holler) {
  holler.subcommand({"request"}, "Send a request and print its answer", std::make_unique<Request>())
      .example("Ask whoever runs `holler reply 'quote.*'`",
               "holler request quote.acme 'price?' --timeout 10s");
}

}  // namespace holler::cli
