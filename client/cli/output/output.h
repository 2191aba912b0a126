#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace holler::cli {

// The reader of standard output has closed it, as `head` does. That is not a failure.
struct OutputClosed : std::exception {};

// Whether the descriptor is a terminal that understands escape codes.
bool is_ansi_terminal(int descriptor);

// Writes "holler: text" to standard error, as printable text. Any thread may call it.
void note(std::string_view text);
bool was_last_note(std::string_view text);

// Standard output, buffered. Nothing is written on destruction, so end with flush().
class Output {
 public:
  Output();

  bool is_terminal() const { return terminal_; }
  // `text` in colour, on a terminal and unless NO_COLOR is set.
  std::string highlight(std::string_view text) const;

  void write(std::string_view bytes);
  void write_line(std::string_view bytes);
  // Throws OutputClosed, even if there is nothing to write. After an interrupt it does not wait for
  // a reader that has stalled.
  void flush();

 private:
  bool terminal_;
  bool colour_;
  std::string pending_;
};

}  // namespace holler::cli
