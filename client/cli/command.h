#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/cli/credentials.h"
#include "holler/client.h"

namespace holler::cli {

class Arguments;
class Output;

// How times are written, smallest first.
inline constexpr std::array<std::pair<std::string_view, Duration>, 5> kTimeUnits{{
    {"ms", Duration(1)},
    {"s", std::chrono::seconds(1)},
    {"m", std::chrono::minutes(1)},
    {"h", std::chrono::hours(1)},
    {"d", std::chrono::days(1)},
}};

// The command line is wrong.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What main() gives to a command.
struct Context {
  std::string url;  // Not for printing, since it may have a password.
  Credentials credentials;
  std::string name;  // For the broker's log.
  Output& output;    // Flushed when the command returns.

  // A client that gives up when its connection breaks.
  Client connect(Options options = {}) const;
  // A client that reconnects, and warns on standard error, or through `notify`, that it may have
  // missed messages.
  Client connect_to_listen(std::function<void(std::string_view)> notify = {}) const;
  // The same for a reader of queues or history, which misses nothing while disconnected.
  Client connect_to_resume() const;
};

// A subcommand. To add one, write a file in commands/ and list it in commands/commands.h.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual void declare(Arguments& arguments) = 0;
  // Throws on failure.
  virtual void run(const Context& context) = 0;
};

// Binds parts of the command line to variables, which keep their values if nothing is given. A name
// without dashes is positional. Only command_line.cpp includes CLI11, which is slow to compile.
class Arguments {
 public:
  Arguments() = default;
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  virtual ~Arguments() = default;

  using Text = const std::string&;
  virtual void required(Text name, std::string& value, Text help) = 0;
  virtual void required(Text name, std::uint64_t& above_zero, Text help) = 0;
  virtual void optional(Text name, std::optional<std::string>& value, Text help) = 0;
  virtual void flag(Text name, bool& value, Text help) = 0;
  // Above 0.
  virtual void count(Text name, std::uint64_t& value, Text help) = 0;
  virtual void size(Text name, std::uint64_t& bytes, Text help) = 0;
  virtual void duration(Text name, Duration& value, Text help) = 0;
  // These two take 0 as well.
  virtual void number(Text name, std::optional<std::uint64_t>& value, Text help) = 0;
  virtual void duration(Text name, std::optional<Duration>& value, Text help) = 0;
  // All that follows --, untouched. It is required, and the last of the positionals.
  virtual void program(std::vector<std::string>& words, Text help) = 0;
  // -H NAME=VALUE, any number of times.
  virtual void headers(Headers& value) = 0;
  // At most one of these, which are declared already, may be given.
  virtual void exclusive(const std::vector<std::string>& names) = 0;
  // A line for the help, which the tests run.
  virtual Arguments& example(Text purpose, Text line) = 0;
  // The first name is the usual one. With a null `command` it only groups further subcommands,
  // which are added to the result.
  virtual Arguments& subcommand(const std::vector<std::string>& names, Text help,
                                std::unique_ptr<Command> command) = 0;
};

}  // namespace holler::cli
