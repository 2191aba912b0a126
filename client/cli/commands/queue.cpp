#include <fmt/format.h>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/list_storage.h"
#include "client/cli/output/job_format.h"
#include "client/cli/output/message_format.h"
#include "client/cli/output/output.h"

namespace holler::cli {
namespace {

// A command on one queue.
class QueueCommand : public Command {
 protected:
  void declare(Arguments& arguments) override { arguments.required("NAME", name_, "The queue"); }

  std::string name_;
};

class Create final : public QueueCommand {
  void declare(Arguments& arguments) override {
    QueueCommand::declare(arguments);
    arguments.optional("PATTERN", pattern_,
                       "Which messages become jobs; by default the topic NAME");
    arguments.number("--attempts", settings_.attempts, "Before a job moves to NAME.dead (15)");
    arguments.duration("--backoff", settings_.backoff, "Before a retry; it doubles each time (1s)");
    arguments.duration("--deadline", settings_.deadline, "For finishing a job (30m)");
    arguments.number("--max", settings_.max, "Refuse publishes while it has this many jobs");
    arguments.duration("--ttl", settings_.ttl, "Move older jobs to NAME.dead");
    arguments.flag("--memory", settings_.memory,
                   "Do not store it; it is lost when the broker stops");
  }
  void run(const Context& context) override {
    context.connect().declare_queue(name_, pattern_.value_or(name_), settings_);
  }

  std::optional<std::string> pattern_;
  QueueSettings settings_;
};

class Set final : public QueueCommand {
  void declare(Arguments& arguments) override {
    QueueCommand::declare(arguments);
    arguments.number("--attempts", settings_.attempts, "Before a job moves to NAME.dead");
    arguments.duration("--backoff", settings_.backoff, "Before a retry; it doubles each time");
    arguments.duration("--deadline", settings_.deadline, "For finishing a job");
    arguments.number("--max", settings_.max, "Refuse publishes at this many jobs; 0 is no limit");
    arguments.duration("--ttl", settings_.ttl, "Move older jobs to NAME.dead; 0s is no limit");
  }
  void run(const Context& context) override {
    const auto& [attempts, backoff, deadline, max, ttl, memory, temporary] = settings_;
    if (!attempts && !backoff && !deadline && !max && !ttl) {
      throw UsageError("give at least one of --attempts, --backoff, --deadline, --max and --ttl");
    }
    context.connect().change_queue(name_, settings_);
  }

  QueueSettings settings_;
};

class Pause final : public QueueCommand {
  void run(const Context& context) override { context.connect().pause_queue(name_); }
};

class Resume final : public QueueCommand {
  void run(const Context& context) override { context.connect().resume_queue(name_); }
};

class Jobs final : public QueueCommand {
  void declare(Arguments& arguments) override {
    QueueCommand::declare(arguments);
    arguments.optional("--state", state_,
                       "held, ready, blocked, delayed or dead; by default all but dead");
    arguments.count("-n,--count", count_, "At most this many (20)");
    arguments.flag("--json", json_, "Print each job as a line of JSON");
  }
  void run(const Context& context) override {
    constexpr std::uint64_t kLargestPage = 1000;
    Client client = context.connect();
    JobQuery query{.state = state_.value_or("")};
    std::uint64_t left = count_;
    do {
      // One more than is wanted shows whether there are more.
      query.count = static_cast<std::uint32_t>(std::min(left, kLargestPage - 1) + 1);
      const JobPage page = client.list_jobs(name_, query);
      for (const JobInfo& job : page.jobs) {
        if (left-- == 0) {
          context.output.flush();
          note("there are more; raise --count to see them");
          return;
        }
        context.output.write_line(json_ ? to_json(job) : describe(job, context.output));
      }
      query.page = page.next;
    } while (!query.page.empty());
  }

  std::optional<std::string> state_;
  std::uint64_t count_ = 20;
  bool json_ = false;
};

class Peek final : public QueueCommand {
  void declare(Arguments& arguments) override {
    QueueCommand::declare(arguments);
    arguments.count("-n,--count", count_, "At most this many (10)");
    format_.declare(arguments);
  }
  void run(const Context& context) override {
    const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(count_, UINT32_MAX));
    for (const PeekedJob& job : context.connect().peek_queue(name_, count)) {
      format_.print(job.message, context.output, job.attempts);
    }
  }

  std::uint64_t count_ = 10;
  MessageFormat format_;
};

class Purge final : public QueueCommand {
  void run(const Context& context) override {
    context.output.write_line(fmt::format("deleted {}", context.connect().purge_queue(name_)));
  }
};

class Redrive final : public QueueCommand {
  void run(const Context& context) override {
    context.output.write_line(fmt::format("moved {}", context.connect().redrive_queue(name_)));
  }
};

class Unbind final : public QueueCommand {
  void declare(Arguments& arguments) override {
    QueueCommand::declare(arguments);
    arguments.required("PATTERN", pattern_, "One of its patterns");
  }
  void run(const Context& context) override { context.connect().unbind_queue(name_, pattern_); }

  std::string pattern_;
};

class Drop final : public QueueCommand {
  void run(const Context& context) override { context.connect().drop_queue(name_); }
};

}  // namespace

void add_queue(Arguments& holler) {
  Arguments& queue =
      holler.subcommand({"queue"}, "Manage work queues", nullptr)
          .example("Store messages as jobs, for `holler work`", "holler queue create mail 'mail.*'")
          .example("See how many wait", "holler queue list");
  queue.subcommand({"create"}, "Create a queue, or add a pattern to it", std::make_unique<Create>())
      .example("Try each job up to five times", "holler queue create mail 'mail.*' --attempts 5");
  queue
      .subcommand({"list"}, "List the queues, with their counts",
                  std::make_unique<ListStorage<QueueInfo>>(&Storage::queues, "queue"))
      .example("List them for a script", "holler queue list --json");
  queue.subcommand({"set"}, "Change a queue's settings, and keep its jobs", std::make_unique<Set>())
      .example("Give jobs more attempts", "holler queue set mail --attempts 10");
  queue
      .subcommand({"pause"}, "Stop handing out jobs, and go on taking them",
                  std::make_unique<Pause>())
      .example("Keep the workers idle for now", "holler queue pause mail");
  queue.subcommand({"resume"}, "Hand out jobs again", std::make_unique<Resume>())
      .example("Undo a pause", "holler queue resume mail");
  queue
      .subcommand({"jobs"}, "List jobs with their states, holders and errors",
                  std::make_unique<Jobs>())
      .example("See which jobs have failed, and why", "holler queue jobs mail --state dead");
  queue.subcommand({"peek"}, "Print the next jobs, and leave them there", std::make_unique<Peek>())
      .example("Print the first dead letters", "holler queue peek mail.dead --count 3");
  queue.subcommand({"purge"}, "Delete the jobs that nobody holds", std::make_unique<Purge>())
      .example("Delete the dead letters", "holler queue purge mail.dead");
  queue.subcommand({"redrive"}, "Move the jobs of NAME.dead back", std::make_unique<Redrive>())
      .example("Try the failed jobs again", "holler queue redrive mail");
  queue.subcommand({"unbind"}, "Remove a pattern from a queue", std::make_unique<Unbind>())
      .example("Take no new jobs from these topics", "holler queue unbind mail 'mail.*'");
  queue
      .subcommand({"drop"}, "Delete a queue, its jobs and its dead letters",
                  std::make_unique<Drop>())
      .example("Delete mail and mail.dead", "holler queue drop mail");
}

}  // namespace holler::cli
