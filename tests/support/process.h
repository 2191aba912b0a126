#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/support/descriptor.h"

namespace holler::test {

struct ProcessOptions {
  // Set on top of this process's environment.
  std::map<std::string, std::string> environment;
  // By RLIMIT_* resource.
  std::map<int, rlimit> limits;
  // Runs on a pseudo-terminal instead of pipes. output() then has stderr and the echo too.
  bool terminal = false;
  // Put in front of the command, such as `unshare`. It must replace itself with the program.
  std::vector<std::string> launcher;
};

// A child process whose output is collected as it comes. It is killed when this object is
// destroyed, or when the thread that started it ends. Waits throw after kWaitTimeout.
class Process {
 public:
  // The program, command[0], is looked up on PATH. If it cannot be run the status is 127.
  explicit Process(std::vector<std::string> command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  Process(Process&&) = delete;
  Process& operator=(Process&&) = delete;
  ~Process();

  void write(std::string_view input);
  void close_input() { input_.close(); }

  [[nodiscard]] std::string output() const { return output_.text(); }
  [[nodiscard]] std::string errors() const { return errors_.text(); }
  void wait_for_output(std::string_view text) const { wait_for(output_, text); }
  void wait_for_errors(std::string_view text) const { wait_for(errors_, text); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const;
  void signal(int number) const;
  // The exit status, or 128 plus the fatal signal. Afterwards output() and errors() are complete.
  int wait();

 private:
  // Reads a descriptor to its end on a thread, so that the child never blocks on a full pipe.
  class Capture {
   public:
    void start(Descriptor source);
    void finish();
    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool ended() const;

   private:
    mutable std::mutex mutex_;
    std::string text_;
    bool ended_ = false;
    std::jthread reader_;
  };

  void wait_for(const Capture& capture, std::string_view text) const;
  int reap();

  std::string name_;
  pid_t pid_ = -1;
  std::optional<int> status_;
  Descriptor input_;
  // Held open so that writing to a child that has gone raises no SIGPIPE here.
  Descriptor input_reader_;
  Capture output_;
  Capture errors_;
};

}  // namespace holler::test
