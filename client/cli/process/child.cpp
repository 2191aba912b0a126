#include "client/cli/process/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <memory>

#include "client/cli/process/descriptor.h"
#include "client/cli/process/interrupt.h"
#include "client/common/platform.h"

namespace holler::cli {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(std::vector<std::string>& words, const Environment& environment, int input) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)>
      owns_actions(&actions, ::posix_spawn_file_actions_destroy);
  ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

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

// Stops when the child exits, because a process that it started may keep the pipe open unread.
void feed(pid_t child, int pipe, std::string_view input) {
  ::fcntl(pipe, F_SETFL, O_NONBLOCK);
  while (!input.empty() && !has_ended(child)) {
    if (!is_ready(pipe, POLLOUT)) continue;
    const ssize_t written = ::write(pipe, input.data(), input.size());
    if (written < 0 && errno == EPIPE) return;
    if (written > 0) input.remove_prefix(static_cast<std::size_t>(written));
  }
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

std::optional<std::string> run_child(std::vector<std::string> words, const Environment& environment,
                                     std::string_view input) {
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, no status would be kept.
  std::array<int, 2> ends{};
  checked(platform::open_pipe(ends, platform::Blocking::kYes), "cannot make a pipe");
  Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const pid_t child = spawn(words, environment, reader.get());
  forward_second_interrupt_to(child);
  reader.close();
  feed(child, writer.get(), input);
  writer.close();

  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return "could not be waited for";
  }
  forward_second_interrupt_to(0);
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return fmt::format("exited with {}", WEXITSTATUS(status));
  return std::nullopt;
}

}  // namespace holler::cli
