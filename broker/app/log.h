#pragma once

#include <memory>
#include <string_view>

namespace holler::app {

enum class LogFormat { kText, kJson };
enum class LogLevel { kInfo, kWarning, kError };

struct LogSettings {
  LogFormat format = LogFormat::kText;
  LogLevel level = LogLevel::kInfo;
};

// One line per event on standard error, whatever bytes the text has. A thread of its own writes
// them, so that a full pipe cannot stop a loop. Destroying it writes what is left.
class Log {
 public:
  explicit Log(LogSettings settings);
  ~Log();

  void info(std::string_view text) { write(LogLevel::kInfo, text); }
  void warn(std::string_view text) { write(LogLevel::kWarning, text); }
  void error(std::string_view text) { write(LogLevel::kError, text); }

 private:
  struct Impl;
  void write(LogLevel level, std::string_view text);

  LogFormat format_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace holler::app
