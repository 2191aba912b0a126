#include "client/cli/process/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>

#include "client/cli/output/output.h"
#include "client/cli/process/descriptor.h"
#include "client/cli/process/error_tail.h"
#include "client/cli/process/interrupt.h"
#include "client/common/platform.h"

namespace holler::cli {
namespace {

using Milliseconds = std::chrono::milliseconds;

constexpr std::chrono::seconds kTimeToTerminate{5};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(std::vector<std::string>& words, const Environment& environment, int input,
            int errors) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)>
      owns_actions(&actions, ::posix_spawn_file_actions_destroy);
  ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> owns_attributes(
      &attributes, ::posix_spawnattr_destroy);
  sigset_t ignored_here;
  ::sigemptyset(&ignored_here);
  ::sigaddset(&ignored_here, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const int error = ::posix_spawnp(&child, words.front().c_str(), &actions, &attributes,
                                   pointers_to(words).data(), pointers_to(variables).data());
  if (error == 0) return child;
  throw std::system_error(error, std::generic_category(), "cannot run " + words.front());
}

bool has_ended(pid_t child) {
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT);
  return info.si_pid != 0;
}

// Writes as much as the pipe takes, and closes it once there is no more to write.
void feed(Descriptor& pipe, std::string_view& input) {
  if (pipe.get() < 0) return;
  const ssize_t written = ::write(pipe.get(), input.data(), input.size());
  if (written > 0) input.remove_prefix(static_cast<std::size_t>(written));
  if (input.empty() || (written < 0 && errno == EPIPE)) pipe.close();
}

// Returns when the child exits, and not when its pipes close, because a process that it started may
// keep them open.
void serve_until_exit(pid_t child, Descriptor& input_pipe, std::string_view input,
                      ErrorTail& errors) {
  // A child that has closed both pipes is usually about to exit.
  for (Milliseconds pause(1); !has_ended(child);) {
    feed(input_pipe, input);
    std::array<pollfd, 2> pipes{{{input_pipe.get(), POLLOUT, 0}, {errors.pipe(), POLLIN, 0}}};
    const Milliseconds wait = errors.pipe() >= 0
                                  ? kPollInterval
                                  : std::exchange(pause, std::min(2 * pause, kPollInterval));
    ::poll(pipes.data(), pipes.size(), static_cast<int>(wait.count()));
    errors.read();
  }
  errors.read();
  errors.read();  // Sees the end of the pipe, if it has one.
}

// It runs on a thread of its own, because copying standard error may block. True if the child had
// to be stopped. `has_exited` must come before the child is reaped.
bool stop_after(Milliseconds timeout, pid_t child, const std::stop_token& has_exited) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto wait = [&](Milliseconds time) {
    std::condition_variable_any().wait_for(lock, has_exited, time, [] { return false; });
  };
  wait(std::min<Milliseconds>(timeout, std::chrono::years(20)));
  if (has_ended(child)) return false;
  ::kill(-child, SIGTERM);
  wait(kTimeToTerminate);
  ::kill(-child, SIGKILL);
  return true;
}

// Empty if it succeeded.
std::string wait_for_status(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return "could not be waited for";
  }
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with {}", WEXITSTATUS(status));
}

// A process that the child has left behind would die of SIGPIPE, and may outlive this program too.
void keep_copying(int error_pipe, const Environment& environment) {
  std::vector<std::string> words{"sh", "-c", "exec 3<&0 >&2; cat <&3 &"};
  try {
    wait_for_status(spawn(words, environment, error_pipe, STDERR_FILENO));
  } catch (const std::system_error& error) {
    note(error.what());  // The job has run, so this must not pass for a failure to start it.
  }
}

std::array<int, 2> open_pipe() {
  std::array<int, 2> ends{};
  checked(platform::open_pipe(ends, platform::Blocking::kYes), "cannot make a pipe");
  return ends;
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

std::optional<ChildFailure> run_child(std::vector<std::string> words,
                                      const Environment& environment, std::string_view input,
                                      std::optional<Milliseconds> timeout) {
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, no status would be kept.
  const std::array<int, 2> input_ends = open_pipe();
  Descriptor its_input(input_ends[0]);
  Descriptor input_pipe(input_ends[1]);
  const std::array<int, 2> error_ends = open_pipe();
  Descriptor its_errors(error_ends[1]);
  ErrorTail errors(error_ends[0]);
  InterruptForwarder forwarder;
  const pid_t child = spawn(words, environment, its_input.get(), its_errors.get());
  forwarder.set_group(child);
  its_input.close();
  its_errors.close();
  ::fcntl(input_pipe.get(), F_SETFL, O_NONBLOCK);

  bool has_timed_out = false;
  {
    std::jthread watchdog;
    if (timeout) {
      watchdog = std::jthread([&](const std::stop_token& has_exited) {
        has_timed_out = stop_after(*timeout, child, has_exited);
      });
    }
    serve_until_exit(child, input_pipe, input, errors);
  }
  ChildFailure failure{wait_for_status(child), errors.text()};
  if (errors.pipe() >= 0) keep_copying(errors.pipe(), environment);
  if (has_timed_out) failure.how = "ran longer than --timeout";
  return failure.how.empty() ? std::nullopt : std::optional(std::move(failure));
}

}  // namespace holler::cli
