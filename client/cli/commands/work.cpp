#include <fmt/format.h>

#include <condition_variable>
#include <exception>
#include <mutex>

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
  environment["HOLLER_JOB_ID"] = std::to_string(job.id());
  environment["HOLLER_ATTEMPT"] = std::to_string(job.attempt());
  environment["HOLLER_REPLY"] = job.reply_topic();
  for (const auto& [name, value] : job.headers()) {
    if (value.find('\0') == std::string::npos) environment.emplace(variable_for(name), value);
  }
  return environment;
}

class Work final : public Command {
  using Lock = std::unique_lock<std::mutex>;

  void declare(Arguments& arguments) override {
    arguments.required("NAME", queue_, "The queue");
    arguments.program(words_, "After --: what to run for each job, with its arguments");
    arguments.count("-c,--concurrency", concurrency_, "Run this many jobs at once (1)");
    arguments.duration("--timeout", timeout_, "Stop a command that runs longer, and fail its job");
    arguments.flag("--until-empty", until_empty_, "End when no job is waiting, delayed or held");
    arguments.count("-n,--count", count_, "End after this many runs");
  }

  void run(const Context& context) override {
    if (concurrency_ > kMaxChildren) {
      throw UsageError(fmt::format("--concurrency is from 1 to {}", kMaxChildren));
    }
    if (timeout_ == Duration::zero())
      throw UsageError("--timeout is above 0; leave it out for none");
    environment_ = own_environment();
    std::erase_if(environment_,
                  [](const auto& entry) { return entry.first.starts_with(kHeaderPrefix); });
    environment_["HOLLER_URL"] = context.url;
    context.credentials.export_to(environment_);
    environment_["HOLLER_QUEUE"] = queue_;

    Client client = context.connect_to_resume();
    catch_interrupts();
    Lock lock(mutex_);  // No job starts before the note.
    WorkerPool pool = client.work(queue_, [this](Job& job) { take(job); },
                                  {.concurrency = static_cast<std::uint32_t>(concurrency_)});
    note("consuming from " + queue_);
    lock.unlock();
    const bool is_finished = wait_for_end(client, pool);
    pool.close();
    if (cannot_start_) std::rethrow_exception(cannot_start_);
    if (is_finished) return;
    pool.wait();  // Throws if the queue was dropped, or the like.
    if (count_ != 0 || until_empty_) throw Interrupted();
  }

  // True if it has done all that it was asked to.
  bool wait_for_end(Client& client, const WorkerPool& pool) {
    while (!pool.end_reason()) {
      Lock lock(mutex_);
      if (changed_.wait_for(lock, kPollInterval, [this] { return is_ending(); })) {
        return has_reached_count();
      }
      const bool is_idle = running_ == 0;
      lock.unlock();
      if (until_empty_ && is_idle && is_queue_empty(client)) return true;
    }
    return false;
  }

  bool is_queue_empty(Client& client) const {
    if (!client.is_connected()) return false;
    try {
      const JobPage page = client.list_jobs(queue_, {.state = "ready", .count = 1});
      return page.waiting + page.delayed + page.held == 0;
    } catch (const Error&) {
      return false;  // If the cause lasts, it ends the pool too.
    }
  }

  bool has_reached_count() const { return count_ != 0 && runs_ == count_; }
  bool is_ending() const { return interrupted() || has_reached_count() || cannot_start_; }

  void take(Job& job) {
    Lock lock(mutex_);
    if (is_ending()) {
      job.put_back();
      changed_.notify_all();
      return;
    }
    ++runs_;
    ++running_;
    if (has_reached_count()) changed_.notify_all();
    lock.unlock();
    std::exception_ptr failure;
    try {
      run_job(job);
    } catch (const std::system_error&) {
      job.put_back();
      failure = std::current_exception();
    }
    lock.lock();
    --running_;
    if (failure) cannot_start_ = failure;
  }

  // A job that is lost meanwhile still runs to its end, since a command may not be safe to stop.
  void run_job(Job& job) const {
    const auto failure = run_child(words_, with_job(environment_, job), job.payload(), timeout_);
    if (!failure) {
      acknowledge(job);
      return;
    }
    const std::string what = words_.front() + " " + failure->how;
    if (interrupted()) {  // A service manager sends its signal to the command too.
      job.put_back();
      note(what + " while stopping; its job goes back");
    } else {
      job.fail(failure->error_output.empty() ? what : what + ": " + failure->error_output);
      note(fmt::format("{} on attempt {} of job {} from {}", what, job.attempt(), job.id(),
                       job.topic()));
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
  std::uint64_t concurrency_ = 1;
  std::optional<Duration> timeout_;
  bool until_empty_ = false;
  std::uint64_t count_ = 0;  // 0 is no limit.
  Environment environment_;

  std::mutex mutex_;  // For the rest.
  std::condition_variable changed_;
  std::uint64_t runs_ = 0;
  std::size_t running_ = 0;
  std::exception_ptr cannot_start_;
};

}  // namespace

void add_work(Arguments& holler) {
  holler.subcommand({"work"}, "Run a command for each job of a queue", std::make_unique<Work>())
      .example("Give each job to a command, on its standard input", "holler work mail -- wc -c")
      .example("Run four at once, and end when none is left",
               "holler work mail --concurrency 4 --timeout 1m --until-empty -- wc -c")
      .example("Use the job's topic in a shell",
               "holler work mail -- sh -c 'echo \"$HOLLER_TOPIC: $(cat)\"'");
}

}  // namespace holler::cli
