#include "tests/e2e/worker.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "tests/support/wait.h"

namespace holler::test {
namespace {

bool& queues_are_on_twin() {
  static bool value = false;
  return value;
}

// Declares the queues that `commands` declare, but for temporary ones, with no pattern. Whatever
// is refused here is refused again when the test itself asks.
void declare_in_memory(const Broker& broker, const std::string& commands) {
  std::istringstream lines(commands);
  for (std::string line; std::getline(lines, line);) {
    std::string verb;
    std::string name;
    std::istringstream(line) >> verb >> name;
    if (verb != "QUEUE" && !verb.starts_with("QUEUE;")) continue;
    if (verb.find(";temporary") != std::string::npos) continue;
    if (verb.find(";memory") == std::string::npos) verb += ";memory";
    std::ostringstream declaration;
    declaration << "MODE raw\n" << verb << ' ' << name << " unused\nUNBIND " << name << " unused\n";
    LineClient client(broker.endpoint());
    client.send(declaration.str());
    client.sync();
  }
}

}  // namespace

Job::Job(const std::string& line) {
  const auto head_end = line.find(' ');
  const auto topic_end = line.find(' ', head_end + 1);
  if (!(line.starts_with("JOB;") || line.starts_with("MESSAGE")) ||
      topic_end == std::string::npos) {
    throw std::runtime_error("no delivery: " + line.substr(0, 200));
  }
  topic = line.substr(head_end + 1, topic_end - head_end - 1);
  payload = line.substr(topic_end + 1);
  for (auto start = line.find(';'); start < head_end;) {
    const auto end = line.find_first_of("; ", start + 1);
    const auto attribute = line.substr(start + 1, end - start - 1);
    const auto equals = attribute.find('=');
    attributes[attribute.substr(0, equals)] =
        equals == std::string::npos ? "" : attribute.substr(equals + 1);
    start = end;
  }
  if (const auto entry = attributes.extract("id")) id = entry.mapped();
}

Worker::Worker(const Broker& broker, const std::string& commands)
    : broker_(&broker.next()), client_(broker_->endpoint(), 128 * kKiB) {
  must("MODE raw\n" + commands);
}

void Worker::keep_queues_on_twin() { queues_are_on_twin() = true; }

Lines Worker::run(const std::string& commands) {
  if (queues_are_on_twin()) declare_in_memory(*broker_->twin(), commands);
  client_.send(commands + "\n");
  Lines others;
  for (const auto& line : client_.sync()) {
    if (line.starts_with("JOB;")) {
      jobs_.emplace_back(line);
    } else {
      others.push_back(code(line));
    }
  }
  return others;
}

void Worker::must(const std::string& commands) {
  for (const auto& line : run(commands)) {
    if (line != "+OK") throw std::runtime_error(commands.substr(0, 200) + ": " + line);
  }
}

void Worker::expect(std::initializer_list<std::pair<std::string, std::string>> table) {
  for (const auto& [command, answer] : table) EXPECT_EQ(run(command), Lines{answer}) << command;
}

Job Worker::take() {
  if (jobs_.empty()) return Job(client_.read_line());
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

Lines Worker::finish(std::size_t count) {
  Lines done;
  while (done.size() < count) {
    const Job job = take();
    must("ACK " + job.id);
    done.push_back(job.brief());
  }
  return done;
}

Lines Worker::offered() {
  // Jobs follow the answers of the commit that handed them out, and so precede those of the next.
  run("QUEUES");
  run("QUEUES");
  Lines briefs;
  for (const Job& job : jobs_) briefs.push_back(job.brief());
  return briefs;
}

std::string Worker::counts(const std::string& queue) {
  const auto prefix = "+INFO " + queue + " ";
  for (const auto& line : run("QUEUES")) {
    if (line.starts_with(prefix)) {
      return line.substr(prefix.size(), line.find(" consumers=") - prefix.size());
    }
  }
  return "";
}

void Worker::await_counts(const std::string& queue, const std::string& expected) {
  if (!wait_until([&] { return counts(queue) == expected; })) {
    throw std::runtime_error(queue + " has " + counts(queue) + ", not " + expected);
  }
}

}  // namespace holler::test
