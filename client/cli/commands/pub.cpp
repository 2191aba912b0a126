#include <atomic>

#include "client/cli/commands/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/line_splitter.h"
#include "client/cli/payloads.h"

namespace holler::cli {
namespace {

// Small, so that little is left to send after Ctrl-C.
constexpr std::size_t kSendBuffer = 1024 * 1024;

class Pub final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("TOPIC", topic_, "Where to publish");
    payloads_.declare(arguments, "The message; without it, each line of standard input is one");
    arguments.headers(options_.headers);
  }

  void run(const Context& context) override {
    std::atomic<bool> failed = false;
    // Slow subscribers may hold a pipeline up for any time. Heartbeats notice a broker that is
    // gone.
    Client client = context.connect({.timeout = Duration::max(),
                                     .send_buffer = kSendBuffer,
                                     .on_error = [&failed](const Error&) { failed = true; }});
    bool unconfirmed = false;
    const auto confirm = [&] {
      if (std::exchange(unconfirmed, false)) client.flush();
    };
    const auto publish = [&](std::string_view payload) {
      client.publish(topic_, payload, options_);
      unconfirmed = true;
      if (failed) confirm();
    };
    catch_interrupts();
    try {
      payloads_.for_each(client.broker().max_payload, publish, confirm);
    } catch (const BadLine&) {
      confirm();  // So that the user can go on from the line that the error names.
      throw;
    }
    confirm();
    die_if_interrupted();
  }

  std::string topic_;
  Payloads payloads_;
  PublishOptions options_;
};

}  // namespace

void add_pub(Arguments& holler) {
  holler.subcommand({"pub", "publish"}, "Publish a text, a file, or lines of standard input",
                    std::make_unique<Pub>());
}

}  // namespace holler::cli
