#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/system.h"

namespace holler::bench {

// Where the two sides of a run may be scheduled.
struct Placement {
  cpu_set_t broker;
  cpu_set_t generator;

  // Both sides on every CPU that this process has now.
  static Placement anywhere();
  // A CPU of its own for each side.
  [[nodiscard]] Placement pinned() const;
  void move_generator() const;
};

// An unnamed temporary file, which a child process can open by path().
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = {});
  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string read() const;

 private:
  Descriptor file_;
};

// A child process. It is killed when this object ends, or when the benchmark does. If an
// exception ends it, its output goes to stderr.
class Process {
 public:
  Process(std::vector<std::string> command, const cpu_set_t& cpus);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  Process(Process&&) = delete;
  Process& operator=(Process&&) = delete;
  ~Process();

  // Waits for a whole line of output that has `text` in it, and returns what follows the text.
  [[nodiscard]] std::string await_line(std::string_view text) const;

  // Sends a signal, and waits for the end.
  void stop(int signal) const;

  [[nodiscard]] double cpu_seconds() const;
  [[nodiscard]] double resident_bytes() const;
  [[nodiscard]] double peak_resident_bytes() const;

 private:
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] double status_bytes(std::string_view field) const;

  std::string program_;
  MemoryFile output_;
  pid_t id_ = -1;
};

double own_cpu_seconds();

// The value of a "name: value" line in a file of /proc, or nothing if there is none.
std::string proc_field(const std::string& path, std::string_view name);

}  // namespace holler::bench
