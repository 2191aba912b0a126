#pragma once

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch_directory.h"

namespace holler::test {

// A PostgreSQL server of its own, with no fsync, on a socket in a temporary directory. It takes a
// second or two to make, so a program that uses one is run by CTest as a whole.
class Postgres {
 public:
  // The one that a program's tests share. It must first be called on the main thread.
  static Postgres& shared();

  Postgres();
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  Postgres(Postgres&&) = delete;
  Postgres& operator=(Postgres&&) = delete;
  ~Postgres();

  // Returns the URL of a new, empty database.
  std::string create_database();
  // SIGINT is an orderly stop, and SIGQUIT a crash.
  void stop(int signal = SIGINT);
  // Returns once it takes connections. Does nothing if it runs.
  void start();

 private:
  [[nodiscard]] std::string url_of(const std::string& database) const;

  ScratchDirectory scratch_;
  ProcessOptions options_;
  std::unique_ptr<Process> server_;
  int databases_ = 0;
};

}  // namespace holler::test
