#include <fmt/format.h>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/cli/process/child.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

constexpr std::string_view kHeaderPrefix = "HOLLER_HEADER_";

// The prefix keeps a publisher from setting any other variable, such as PATH.
std::string variable_for(std::string_view header) {
  std::string name(kHeaderPrefix);
  for (const char c : header) {
    if (c >= 'a' && c <= 'z') {
      name += static_cast<char>(c - 'a' + 'A');
    } else {
      name += (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ? c : '_';
    }
  }
  return name;
}

Environment with_job(Environment environment, const Job& job) {
  environment["HOLLER_TOPIC"] = job.topic();
  environment["HOLLER_ATTEMPT"] = std::to_string(job.attempt());
  environment["HOLLER_REPLY"] = job.reply_topic();
  for (const auto& [name, value] : job.headers()) {
    if (value.find('\0') == std::string::npos) environment.emplace(variable_for(name), value);
  }
  return environment;
}

class Work final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("NAME", queue_, "The queue");
    arguments.program(words_, "After --: what to run for each job, with its arguments");
    arguments.count("-n,--count", count_, "End after this many runs");
  }

  void run(const Context& context) override {
    Environment environment = own_environment();
    std::erase_if(environment,
                  [](const auto& entry) { return entry.first.starts_with(kHeaderPrefix); });
    environment["HOLLER_URL"] = context.url;
    context.credentials.export_to(environment);
    environment["HOLLER_QUEUE"] = queue_;

    Client client = context.connect_to_resume();
    catch_interrupts();
    JobInbox jobs = client.consume(queue_);
    note("consuming from " + queue_);
    std::uint64_t runs = 0;
    while (!interrupted() && (count_ == 0 || runs < count_)) {
      auto job = jobs.next(kPollInterval);
      if (!job) continue;
      if (++runs == count_) jobs.cancel();
      run_job(*job, environment);
    }
    if (runs < count_) throw Interrupted();
  }

  void run_job(Job& job, const Environment& environment) const {
    std::optional<std::string> failure;
    try {
      failure = run_child(words_, with_job(environment, job), job.payload());
    } catch (const std::system_error&) {
      job.put_back();
      throw;
    }
    if (!failure) {
      acknowledge(job);
    } else if (interrupted()) {  // A service manager sends its signal to the command too.
      job.put_back();
      note(fmt::format("{} {} while stopping; its job goes back", words_.front(), *failure));
    } else {
      job.nack();
      note(fmt::format("{} {} on attempt {} of a job from {}", words_.front(), *failure,
                       job.attempt(), job.topic()));
    }
  }

  static void acknowledge(Job& job) {
    try {
      job.ack_confirmed().get();
    } catch (const Error& error) {
      note(fmt::format("a job was done, but may run again ({})", error.what()));
    }
  }

  std::string queue_;
  std::vector<std::string> words_;
  std::uint64_t count_ = 0;  // 0 is no limit.
};

}  // namespace

void add_work(Arguments& holler) {
  holler.subcommand({"work"}, "Run a command for each job of a queue", std::make_unique<Work>())
      .example("Give each job to a command, on its standard input", "holler work mail -- wc -c")
      .example("Use the job's topic in a shell",
               "holler work mail -- sh -c 'echo \"$HOLLER_TOPIC: $(cat)\"'");
}

}  // namespace holler::cli
