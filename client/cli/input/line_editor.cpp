#include "client/cli/input/line_editor.h"

#include <termios.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cwchar>
#include <stdexcept>

#include "client/cli/process/descriptor.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

constexpr std::string_view kPrompt = "> ";
constexpr int kHistoryLines = 1000;
constexpr int kTabStop = 8;

const char* prompt(EditLine*) { return kPrompt.data(); }

// How many rows below the prompt the cursor is, once `typed` has wrapped as libedit draws it.
int rows_below_prompt(std::wstring_view typed, int columns) {
  int row = 0;
  int column = kPrompt.size();
  for (const wchar_t character : typed) {
    int width = ::wcwidth(character);
    if (width < 0) width = character == L'\t' ? kTabStop - column % kTabStop : 2;  // Drawn as ^A.
    column += width;
    if (column < columns) continue;
    ++row;
    column = column == columns ? 0 : width;
  }
  return row;
}

}  // namespace

LineEditor::LineEditor()
    : history_(history_init(), history_end),
      editor_(el_init("holler", stdin, stdout, stderr), el_end) {
  if (!history_ || !editor_) throw std::runtime_error("cannot set up the terminal for editing");
  HistEvent event{};
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_.get(), EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_set(editor_.get(), EL_PROMPT, prompt);
  el_set(editor_.get(), EL_CLIENTDATA, this);
  const el_rfunc_t on_key_wanted = [](EditLine* editor, wchar_t* key) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<LineEditor*>(self)->read_key(*key);
  };
  el_wset(editor_.get(), EL_GETCFN, on_key_wanted);
}

std::optional<std::string> LineEditor::read_line(std::function<bool()> should_stop) {
  const std::scoped_lock lock(mutex_);
  should_stop_ = std::move(should_stop);
  int size = 0;
  prompting_ = true;
  const char* typed = el_gets(editor_.get(), &size);
  prompting_ = false;
  if (!typed || interrupted() || should_stop_()) {
    std::putchar('\n');
    std::fflush(stdout);
    return std::nullopt;
  }
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  HistEvent event{};
  if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
  return line;
}

void LineEditor::print(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (prompting_) erase_prompt();
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::putchar('\n');
  if (prompting_) el_set(editor_.get(), EL_REFRESH);
  std::fflush(stdout);
}

// Returns 1 for a key and 0 at the end, as libedit expects. Bytes that are not UTF-8 are skipped.
int LineEditor::read_key(wchar_t& key) {
  std::mbstate_t state{};
  while (!interrupted() && !should_stop_()) {
    mutex_.unlock();
    const bool ready = is_ready(STDIN_FILENO, POLLIN);
    mutex_.lock();
    sync_with_terminal();
    if (!ready) continue;
    char byte = 0;
    if (::read(STDIN_FILENO, &byte, 1) != 1) break;
    std::size_t result = std::mbrtowc(&key, &byte, 1, &state);
    if (result == SIZE_MAX) {
      // The byte that shows a character to be cut short may be the start of the next.
      state = {};
      result = std::mbrtowc(&key, &byte, 1, &state);
    }
    if (result <= 1) return 1;
    if (result == SIZE_MAX) state = {};
  }
  return 0;
}

// Handles a new window size, and restores the terminal modes after Ctrl-Z and `fg`.
// libedit's own signal handlers would do so, but they pass Ctrl-C on to the whole process group.
void LineEditor::sync_with_terminal() {
  const int columns_before = columns();
  el_resize(editor_.get());
  if (columns() != columns_before) {
    erase_prompt();
    el_set(editor_.get(), EL_REFRESH);
  }
  termios modes{};
  if (::tcgetattr(STDIN_FILENO, &modes) == 0 && (modes.c_lflag & ICANON) != 0) {
    el_set(editor_.get(), EL_PREP_TERM, 0);
    el_set(editor_.get(), EL_PREP_TERM, 1);
    el_set(editor_.get(), EL_REFRESH);
  }
}

int LineEditor::columns() const {
  int count = 0;
  el_get(editor_.get(), EL_GETTC, "co", &count);
  return count;
}

void LineEditor::erase_prompt() {
  const LineInfoW& line = *el_wline(editor_.get());
  const int rows = rows_below_prompt({line.buffer, line.cursor}, columns());
  if (rows > 0) std::printf("\x1b[%dA", rows);
  std::fputs("\r\x1b[J", stdout);
}

}  // namespace holler::cli
