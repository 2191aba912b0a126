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

  // Nothing after Ctrl-D or an interrupt, or once `is_over`, which is asked each tick, says so.
  std::optional<std::string> read_line(std::function<bool()> is_over);
  // Prints one line of printable text, and draws what was being typed again below it.
  void print(std::string_view line);

 private:
  int read_key(wchar_t& key);
  void follow_terminal();
  int columns() const;
  void erase_prompt();

  std::unique_ptr<History, decltype(&history_end)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
  // Guards libedit and the screen. read_line() lets go of it only to wait for a key.
  std::mutex mutex_;
  bool prompting_ = false;
  std::function<bool()> is_over_;
};

}  // namespace holler::cli
