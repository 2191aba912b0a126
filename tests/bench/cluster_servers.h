#pragma once

#include <optional>
#include <string>

#include "tests/bench/trial.h"

// The servers that a cluster of Holler's brokers stands on.
namespace holler::bench {

// A fresh Redis, as Holler's --cluster uses it.
class Valkey {
 public:
  explicit Valkey(const Trial& trial);

  [[nodiscard]] const Broker& server() const { return server_; }
  // A broker that has joined the cluster.
  [[nodiscard]] Broker start_member(const Trial& trial) const;

 private:
  Broker server_;
};

// A fresh PostgreSQL with its default settings, on a socket in a private directory.
class Postgres {
 public:
  explicit Postgres(const Trial& trial);
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  Postgres(Postgres&&) = delete;
  Postgres& operator=(Postgres&&) = delete;
  ~Postgres();

  [[nodiscard]] std::string url() const;

 private:
  test::ScratchDirectory directory_;
  std::optional<Process> server_;
};

}  // namespace holler::bench
