#include "tests/bench/process.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <exception>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace holler::bench {
namespace {

double read_clock(clockid_t clock) {
  timespec time{};
  checked(::clock_gettime(clock, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

}  // namespace

Placement Placement::anywhere() {
  cpu_set_t cpus{};
  checked(::sched_getaffinity(0, sizeof cpus, &cpus), "sched_getaffinity");
  return {cpus, cpus};
}

// The first and the last CPU are the least likely to be two threads of one core.
Placement Placement::pinned() const {
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &broker)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) throw std::runtime_error("pinning needs two CPUs; use --no-pin");
  Placement placement{};
  CPU_SET(cpus.front(), &placement.broker);
  CPU_SET(cpus.back(), &placement.generator);
  return placement;
}

void Placement::move_generator() const {
  checked(::sched_setaffinity(0, sizeof generator, &generator), "sched_setaffinity");
}

MemoryFile::MemoryFile(std::string_view content)
    : file_(checked(::memfd_create("holler-bench", 0), "memfd_create")) {
  checked(::write(file_.get(), content.data(), content.size()), "write");
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

std::string MemoryFile::read() const {
  std::ostringstream content;
  content << std::ifstream(path()).rdbuf();
  return content.str();
}

Process::Process(std::vector<std::string> command, const cpu_set_t& cpus)
    : program_(command.front()) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  id_ = checked(::fork(), "fork");
  if (id_ > 0) return;
  ::dup2(output_.descriptor(), STDOUT_FILENO);
  ::dup2(output_.descriptor(), STDERR_FILENO);
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::sched_setaffinity(0, sizeof cpus, &cpus) == 0) {
    ::execvp(arguments.front(), arguments.data());
  }
  std::perror("cannot run it");
  ::_exit(1);
}

Process::~Process() {
  ::kill(id_, SIGKILL);
  int status = 0;
  ::waitpid(id_, &status, 0);
  if (std::uncaught_exceptions() == 0) return;

  // A run is failing, and the generator's side of it seldom says why.
  std::cerr << '\n' << program_ << " wrote:\n" << std::ifstream(output_.path()).rdbuf();
  std::cerr.clear();  // copying an empty file counts as an error
  if (WIFEXITED(status)) {
    std::cerr << "and exited with status " << WEXITSTATUS(status) << '\n';
  } else if (WTERMSIG(status) != SIGKILL) {
    std::cerr << "and died of signal " << WTERMSIG(status) << '\n';
  }
}

void Process::stop(int signal) const {
  ::kill(id_, signal);
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOWAIT);
}

// Leaves the child unreaped, so that its id cannot pass to another process before the destructor.
bool Process::has_ended() const {
  siginfo_t info{};
  checked(::waitid(P_PID, static_cast<id_t>(id_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return info.si_pid != 0;
}

std::string Process::await_line(std::string_view text) const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (true) {
    const bool last_chance = has_ended() || std::chrono::steady_clock::now() > deadline;
    const std::string output = output_.read();
    const std::size_t start = output.find(text);
    if (const std::size_t end = output.find('\n', start); end != std::string::npos) {
      return output.substr(start + text.size(), end - start - text.size());
    }
    if (last_chance) {
      throw std::runtime_error(fmt::format("{} did not say \"{}\": {}", program_, text, output));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

double Process::cpu_seconds() const {
  clockid_t clock{};
  if (const int error = ::clock_getcpuclockid(id_, &clock); error != 0) {
    throw std::system_error(error, std::generic_category(), "clock_getcpuclockid");
  }
  return read_clock(clock);
}

double Process::resident_bytes() const { return status_bytes("VmRSS"); }

double Process::peak_resident_bytes() const { return status_bytes("VmHWM"); }

double Process::status_bytes(std::string_view field) const {
  const std::string kibibytes = proc_field(fmt::format("/proc/{}/status", id_), field);
  if (kibibytes.empty()) throw std::runtime_error(program_ + " has ended: " + output_.read());
  return std::stod(kibibytes) * 1024;
}

double own_cpu_seconds() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

std::string proc_field(const std::string& path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name)) return line.substr(line.find_first_not_of(" \t:", name.size()));
  }
  return {};
}

}  // namespace holler::bench
