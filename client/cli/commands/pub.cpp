#include "client/cli/commands/commands.h"
#include "client/cli/confirm_tracker.h"
#include "client/cli/input/payload_source.h"
#include "client/cli/output/output.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

// Small, so that little is left to send after Ctrl-C.
constexpr std::size_t kSendBuffer = 1024 * 1024;

// Stops the reading of lines.
struct LineFailed : std::exception {};

class Pub final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("TOPIC", topic_, "Where to publish");
    payloads_.declare(arguments, "The message; without it, each line of standard input is one");
    arguments.headers(options_.headers);
    arguments.duration("--delay", delay_, "Queues hold it back for this long");
    arguments.optional("--id", id_, "Queues and history ignore a repeat within ten minutes");
    arguments.optional("--key", key_, "Queues hand out one job of a key at a time, in order");
    arguments.number("--priority", priority_, "In queues: 0 to 9, higher first");
    arguments.flag("--require-queue", options_.require_queue,
                   "Fail if no queue takes it; --delay, --key and --priority imply this");
    arguments.flag("--outcome", prints_outcome_,
                   "Print how many queues have it, its seq, or that it is a duplicate");
  }

  void run(const Context& context) override {
    read_queue_options();
    // No timeout: slow subscribers may stall it for any time, and heartbeats detect a dead broker.
    Client client = context.connect({.timeout = Duration::max(), .send_buffer = kSendBuffer});
    catch_interrupts();
    if (const auto payload = payloads_.single_payload(client.broker().max_payload)) {
      report(client.publish_with_outcome(topic_, *payload, options_).get(), context.output);
    } else {
      publish_lines(client);
    }
    die_if_interrupted();
  }

  // An id also has a use where only history takes the topic, so it does not require a queue.
  void report(const PublishOutcome& outcome, Output& output) const {
    if (id_ && outcome == PublishOutcome()) {
      throw Error(Error::kNoQueue,
                  "no queue or history takes " + topic_ +
                      ", so --id has no effect, and only subscribers got the message");
    }
    if (!prints_outcome_) return;
    const std::string seq = outcome.seq == 0 ? "" : " seq=" + std::to_string(outcome.seq);
    output.write_line(outcome.duplicate ? "duplicate"
                                        : "queues=" + std::to_string(outcome.queues) + seq);
  }

  void publish_lines(Client& client) {
    ConfirmTracker confirms;
    const auto publish = [&](std::string_view line) {
      confirms.add(client.publish_confirmed(topic_, line, options_), line.size());
      if (confirms.any_failed()) throw LineFailed();
    };
    const auto confirm = [&] {
      confirms.wait_for_all();
      if (confirms.any_failed()) throw LineFailed();
    };
    try {
      payloads_.for_each(client.broker().max_payload, publish, confirm);
      confirm();
    } catch (const std::exception&) {
      // Whatever stopped it, the user has to know which lines to send again.
      confirms.wait_for_all();
      confirms.report(note);
      throw;
    }
  }

  void read_queue_options() {
    if (priority_ > 9U) throw UsageError("--priority is from 0 to 9");
    // Probably an unset shell variable. The message would silently have no id or key.
    if (id_ == "" || key_ == "") throw UsageError("--id and --key cannot be empty");
    if (id_ && !payloads_.is_single()) {
      throw UsageError(
          "--id names one message, so give TEXT or --file; --file - is standard input");
    }
    if (prints_outcome_ && !payloads_.is_single()) {
      throw UsageError(
          "--outcome is for one message, so give TEXT or --file; --file - is standard input");
    }
    options_.require_queue |= delay_ || key_ || priority_;
    options_.delay = delay_.value_or(Duration::zero());
    options_.id = id_.value_or("");
    options_.key = key_.value_or("");
    options_.priority = static_cast<std::uint32_t>(priority_.value_or(0));
  }

  std::string topic_;
  std::optional<Duration> delay_;
  std::optional<std::string> id_;
  std::optional<std::string> key_;
  std::optional<std::uint64_t> priority_;
  bool prints_outcome_ = false;
  PayloadSource payloads_;
  PublishOptions options_;
};

}  // namespace

void add_pub(Arguments& holler) {
  holler
      .subcommand({"pub", "publish"}, "Publish a text, a file, or lines of standard input",
                  std::make_unique<Pub>())
      .example("Publish a text, with a header",
               "holler pub orders.new 'two pizzas' --header table=4")
      .example("Publish each line of a file", "holler pub logs.app < app.log")
      .example("Publish a whole file as one message", "holler pub logs.app --file app.log");
}

}  // namespace holler::cli
