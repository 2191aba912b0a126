#include "client/cli/commands/commands.h"
#include "client/cli/input/payload_source.h"
#include "client/cli/output/output.h"
#include "client/cli/output/print_loop.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

class Reply final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("PATTERN", pattern_, "Which requests to answer");
    payloads_.declare(arguments, "The answer; without it, each request is echoed");
    arguments.headers(options_.headers);
    arguments.flag("--queue", from_queue_, "PATTERN names a queue, whose requests replicas share");
    print_loop_.declare(arguments);
  }

  void run(const Context& context) override {
    Client client = from_queue_ ? context.connect_to_resume() : context.connect_to_listen();
    answer_ = payloads_.single_payload(client.broker().max_payload);
    if (from_queue_) {
      serve_queue(client, context.output);
    } else {
      serve(client, context.output);
    }
  }

  void serve(Client& client, Output& output) const {
    Inbox inbox = client.subscribe(pattern_);
    print_loop_.run("subscribed to " + pattern_, output, [&](Duration wait) {
      auto request = inbox.next(wait);
      if (request && request->reply_topic().empty()) request.reset();
      if (request) client.reply(*request, answer_to(*request), options_);
      return request;
    });
    inbox.cancel();
    client.close();
  }

  // A job that asks for no answer is printed too, so that none leaves the queue unseen.
  void serve_queue(Client& client, Output& output) const {
    JobInbox jobs = client.consume(pattern_);
    const auto next = [&](Duration wait) -> std::optional<Message> {
      auto job = jobs.next(wait);
      if (!job || !send_answer(client, *job)) return std::nullopt;
      job->ack();
      return static_cast<const Message&>(*job);
    };
    print_loop_.run("consuming from " + pattern_, output, next);
  }

  // True once the broker has accepted the answer, or if the job needs none.
  bool send_answer(Client& client, Job& job) const {
    if (job.reply_topic().empty()) return true;
    const auto accepted = client.publish_confirmed(job.reply_topic(), answer_to(job), options_);
    while (!accepted.wait_for(kPollInterval)) {
      if (!interrupted()) continue;
      job.put_back();
      return false;
    }
    try {
      accepted.get();
      return true;
    } catch (const Error& error) {
      note(error.what());
      return false;
    }
  }

  std::string_view answer_to(const Message& request) const {
    return answer_ ? *answer_ : request.payload();
  }

  std::string pattern_;
  bool from_queue_ = false;
  std::optional<std::string> answer_;
  PayloadSource payloads_;
  PublishOptions options_;
  PrintLoop print_loop_;
};

}  // namespace

void add_reply(Arguments& holler) {
  holler.subcommand({"reply"}, "Answer requests, and print them", std::make_unique<Reply>())
      .example("Give the same answer to every request", "holler reply 'quote.*' 42");
}

}  // namespace holler::cli
