#pragma once

#include "client/cli/command.h"

namespace holler::cli {

// How messages are printed: --lines, --raw, --json, or for people.
class MessageFormat {
 public:
  void declare(Arguments& arguments);
  // `attempts` is given for a job. Only JSON shows them.
  void print(const Message& message, Output& output,
             std::optional<std::uint32_t> attempts = {}) const;

 private:
  bool lines_ = false;
  bool raw_ = false;
  bool json_ = false;
};

}  // namespace holler::cli
