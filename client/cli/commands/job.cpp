#include "client/cli/commands/commands.h"
#include "client/cli/output/job_format.h"
#include "client/cli/output/json.h"

namespace holler::cli {
namespace {

// A command on one job.
class JobCommand : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.required("NAME", queue_, "The queue; the job may be among its dead letters");
    arguments.required("ID", id_, "The job, as `holler queue jobs` lists it");
  }

  std::string queue_;
  std::uint64_t id_ = 0;
};

class ShowJob final : public JobCommand {
  void declare(Arguments& arguments) override {
    JobCommand::declare(arguments);
    arguments.flag("--json", json_, "Print it as a line of JSON");
  }
  void run(const Context& context) override {
    const JobInfo job = context.connect().find_job(queue_, id_);
    json_ ? context.output.write_line(to_json(job)) : print_in_full(job, context.output);
  }

  bool json_ = false;
};

class RetryJob final : public JobCommand {
  void run(const Context& context) override { context.connect().retry_job(queue_, id_); }
};

class DeleteJob final : public JobCommand {
  void run(const Context& context) override { context.connect().delete_job(queue_, id_); }
};

}  // namespace

void add_job(Arguments& holler) {
  Arguments& job = holler.subcommand({"job"}, "Show, retry or delete one job", nullptr)
                       .example("See why job 1 is where it is", "holler job show mail 1");
  job.subcommand({"show"}, "Print all that is known of a job", std::make_unique<ShowJob>())
      .example("Get it for a script", "holler job show mail 1 --json");
  job.subcommand({"retry"}, "Run a delayed job now, or a dead one again",
                 std::make_unique<RetryJob>())
      .example("Skip the rest of its back-off", "holler job retry mail 1");
  job.subcommand({"delete"}, "Delete a job that nobody holds", std::make_unique<DeleteJob>())
      .example("Give up on it", "holler job delete mail 1");
}

}  // namespace holler::cli
