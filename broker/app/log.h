#pragma once

#include <memory>
#include <string_view>

namespace holler::app {

// One line per event on standard error, written by a thread of its own so that a full pipe cannot
// stop a loop. Destroying it writes what is left.
class Log {
 public:
  Log();
  ~Log();

  void info(std::string_view text);
  void warn(std::string_view text);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace holler::app
