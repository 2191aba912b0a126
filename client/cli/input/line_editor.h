#pragma once

#include <histedit.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace holler::cli {

// A prompt with editing and history, above which other threads can print. Standard input and output
// must be a terminal.
class LineEditor {
 public:
  LineEditor();

  // Nothing after Ctrl-D or an interrupt, or once `should_stop`, which is polled, returns true.
  std::optional<std::string> read_line(std::function<bool()> should_stop);
  // Prints one line of printable text, and draws what was being typed again below it.
  void print(std::string_view line);

 private:
  int read_key(wchar_t& key);
  void sync_with_terminal();
  int columns() const;
  void erase_prompt();

  std::unique_ptr<History, decltype(&history_end)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
  // Guards libedit and the screen. read_line() releases it only to wait for a key.
  std::mutex mutex_;
  bool prompting_ = false;
  std::function<bool()> should_stop_;
};

}  // namespace holler::cli
