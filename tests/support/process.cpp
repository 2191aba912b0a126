#include "tests/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "tests/support/wait.h"

namespace holler::test {
namespace {

constexpr int kCannotRun = 127;
constexpr int kSignalBase = 128;

struct Channel {
  Descriptor reader;
  Descriptor writer;
};

Channel open_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
  return {.reader = Descriptor(ends[0]), .writer = Descriptor(ends[1])};
}

// The reader is the master side, and the writer is the child's terminal.
Channel open_terminal() {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Descriptor master(checked(::posix_openpt(kFlags), "posix_openpt"));
  checked(::unlockpt(master.get()), "unlockpt");
  Descriptor terminal(checked(::ioctl(master.get(), TIOCGPTPEER, kFlags), "TIOCGPTPEER"));
  return {.reader = std::move(master), .writer = std::move(terminal)};
}

Descriptor duplicate(const Descriptor& original) {
  return Descriptor(checked(::fcntl(original.get(), F_DUPFD_CLOEXEC, 0), "fcntl"));
}

std::vector<std::string> environment_with(std::map<std::string, std::string> overrides) {
  // No directory can be there, so a broker that is started by hand keeps off the user's own data.
  overrides.emplace("HOLLER_DATA", "/dev/null/holler");
  // Or the broker's defaults would depend on the machine's control group.
  overrides.emplace("HOLLER_MEMORY_LIMIT", "off");
  std::vector<std::string> entries;
  for (char* const* inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (!overrides.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : overrides) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, where nothing may allocate.
bool prepare_child(pid_t parent, const std::array<int, 3>& streams, const ProcessOptions& options) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || ::getppid() != parent) return false;
  if (::setsid() < 0) return false;
  int target = STDIN_FILENO;
  for (const int stream : streams) {
    if (::dup2(stream, target++) < 0) return false;
  }
  if (options.terminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) return false;
  // Test runners and shells leave these ignored, which exec would pass on.
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) {
    if (std::signal(number, SIG_DFL) == SIG_ERR) return false;
  }
  bool limited = true;
  for (const auto& [resource, limit] : options.limits) {
    limited = limited && ::setrlimit(resource, &limit) == 0;
  }
  return limited;
}

}  // namespace

Process::Process(std::vector<std::string> command, const ProcessOptions& options)
    : name_(command.at(0)) {
  Channel out = options.terminal ? open_terminal() : open_pipe();
  Channel err = open_pipe();
  Channel in = options.terminal
                   ? Channel{.reader = duplicate(out.writer), .writer = duplicate(out.reader)}
                   : open_pipe();
  const std::array streams{in.reader.get(), out.writer.get(),
                           (options.terminal ? out : err).writer.get()};
  auto environment = environment_with(options.environment);
  command.insert(command.begin(), options.launcher.begin(), options.launcher.end());
  const auto argv = null_terminated(command);
  const auto envp = null_terminated(environment);

  const pid_t parent = ::getpid();
  pid_ = checked(::fork(), "fork");
  if (pid_ == 0) {
    if (prepare_child(parent, streams, options)) ::execvpe(argv[0], argv.data(), envp.data());
    ::_exit(kCannotRun);
  }
  input_ = std::move(in.writer);
  if (!options.terminal) input_reader_ = std::move(in.reader);
  output_.start(std::move(out.reader));
  errors_.start(std::move(err.reader));
}

Process::~Process() {
  if (!status_) reap();
}

void Process::write(std::string_view input) {
  while (!input.empty()) {
    if (!input_.wait_for(POLLOUT)) throw std::runtime_error(name_ + " stopped reading its input");
    // A writable pipe takes PIPE_BUF bytes without blocking.
    const auto piece = input.substr(0, PIPE_BUF);
    const auto written = static_cast<int>(::write(input_.get(), piece.data(), piece.size()));
    input.remove_prefix(static_cast<std::size_t>(checked(written, "write")));
  }
}

bool Process::running() const {
  if (status_) return false;
  siginfo_t info{};
  checked(::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return info.si_pid == 0;
}

void Process::signal(int number) const {
  if (!status_) checked(::kill(pid_, number), "kill");
}

int Process::wait() {
  if (status_) return *status_;
  if (!wait_until([this] { return !running(); })) throw std::runtime_error(name_ + " did not exit");
  return reap();
}

int Process::reap() {
  // The child's own children go too, or they would hold its pipes open.
  ::kill(pid_, SIGKILL);
  ::kill(-pid_, SIGKILL);
  int raw = 0;
  ::waitpid(pid_, &raw, 0);
  output_.finish();
  errors_.finish();
  return status_.emplace(WIFEXITED(raw) ? WEXITSTATUS(raw) : kSignalBase + WTERMSIG(raw));
}

void Process::wait_for(const Capture& capture, std::string_view text) const {
  const auto seen = [&] { return capture.text().find(text) != std::string::npos; };
  if (wait_until([&] { return capture.ended() || seen(); }) && seen()) return;
  throw std::runtime_error(name_ + " never wrote \"" + std::string(text) + "\", only:\n" +
                           output() + errors());
}

void Process::Capture::start(Descriptor source) {
  reader_ = std::jthread([this, source = std::move(source)] {
    std::array<char, PIPE_BUF> buffer{};
    for (bool more = true; more;) {
      const ssize_t count = ::read(source.get(), buffer.data(), buffer.size());
      more = count > 0;
      const std::scoped_lock lock(mutex_);
      if (more) text_.append(buffer.data(), static_cast<std::size_t>(count));
      ended_ = !more;
    }
  });
}

void Process::Capture::finish() { reader_.join(); }

std::string Process::Capture::text() const {
  const std::scoped_lock lock(mutex_);
  return text_;
}

bool Process::Capture::ended() const {
  const std::scoped_lock lock(mutex_);
  return ended_;
}

}  // namespace holler::test
