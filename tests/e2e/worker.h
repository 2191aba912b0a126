#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>

#include "tests/e2e/conversation.h"

namespace holler::test {

// A JOB line, or a MESSAGE line, taken apart.
struct Job {
  explicit Job(const std::string& line);

  // The payload and the attempt, as in "soup/2".
  [[nodiscard]] std::string brief() const { return payload + "/" + attributes.at("attempt"); }

  std::map<std::string, std::string> attributes;  // Without the id.
  std::string id;
  std::string topic;
  std::string payload;
};

// A raw line client that keeps the jobs that it is sent apart from all other lines.
// `commands` are one or more lines, without the last line end.
class Worker {
 public:
  // Runs `commands` as must() does.
  explicit Worker(const Broker& broker, const std::string& commands = "");

  // From now on, each queue that a Worker declares on one of two twins has just been declared in
  // memory on the other.
  static void keep_queues_on_twin();

  // Sends them together, and returns the codes() of all but jobs, once they have taken effect.
  Lines run(const std::string& commands);
  // Throws unless all that comes of them is +OK.
  void must(const std::string& commands);
  // Runs each command in turn, and expects the one code() next to it.
  void expect(std::initializer_list<std::pair<std::string, std::string>> table);

  // Waits for the next job.
  Job take();
  // Takes and acknowledges `count` jobs, one by one, and returns the brief() of each.
  Lines finish(std::size_t count);
  // The brief() of each job that has been handed out by now and not taken.
  Lines offered();

  // From QUEUES, as in "waiting=1 delayed=0 held=0"; empty if it is not listed.
  std::string counts(const std::string& queue);
  // Throws unless counts() comes to be `expected`.
  void await_counts(const std::string& queue, const std::string& expected);

  LineClient& client() { return client_; }

 private:
  const Broker* broker_;
  LineClient client_;
  std::deque<Job> jobs_;
};

inline constexpr const char* kEmpty = "waiting=0 delayed=0 held=0";

// For showing that something did not come early. How late it came is no matter for a test.
class Stopwatch {
 public:
  [[nodiscard]] std::chrono::milliseconds::rep milliseconds() const {
    // The broker's clock counts whole milliseconds.
    return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace holler::test
