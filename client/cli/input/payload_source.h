#pragma once

#include "client/cli/command.h"

namespace holler::cli {

// What to send: an argument, a file, or else each line of standard input.
class PayloadSource {
 public:
  void declare(Arguments& arguments, const std::string& help);

  bool is_single() const { return text_ || file_; }
  // The argument or the file, if there is one.
  std::optional<std::string> single_payload(std::size_t limit) const;
  // See read_lines().
  void for_each(std::size_t limit, const std::function<void(std::string_view)>& on_payload,
                const std::function<void()>& on_idle) const;

 private:
  std::optional<std::string> text_;
  std::optional<std::string> file_;
};

}  // namespace holler::cli
