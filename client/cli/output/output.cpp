#include "client/cli/output/output.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <mutex>
#include <system_error>

#include "client/cli/output/text.h"
#include "client/cli/process/descriptor.h"
#include "client/cli/process/interrupt.h"
#include "client/common/variables.h"

namespace holler::cli {
namespace {

constexpr std::size_t kBufferSize = 64 * 1024;

std::mutex note_mutex;
std::string last_note;

bool reader_has_closed() {
  pollfd output{.fd = STDOUT_FILENO};
  return ::poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

}  // namespace

bool is_ansi_terminal(int descriptor) {
  return ::isatty(descriptor) && usage::read_variable("TERM") != "dumb";
}

void note(std::string_view text) {
  const std::scoped_lock lock(note_mutex);
  last_note = text;
  std::fprintf(stderr, "holler: %s\n", printable(text).c_str());
}

bool was_last_note(std::string_view text) {
  const std::scoped_lock lock(note_mutex);
  return text == last_note;
}

Output::Output()
    : terminal_(::isatty(STDOUT_FILENO)),
      colour_(is_ansi_terminal(STDOUT_FILENO) && !usage::read_variable("NO_COLOR")) {}

std::string Output::highlight(std::string_view text) const {
  return colour_ ? std::string("\x1b[36m").append(text).append("\x1b[0m") : std::string(text);
}

void Output::write(std::string_view bytes) {
  pending_ += bytes;
  if (pending_.size() >= kBufferSize) flush();
}

void Output::write_line(std::string_view bytes) {
  pending_ += bytes;
  write("\n");
}

void Output::flush() {
  if (pending_.empty() && reader_has_closed()) throw OutputClosed();
  for (std::string_view rest = pending_; !rest.empty();) {
    if (!is_ready(STDOUT_FILENO, POLLOUT)) {
      die_if_interrupted();
      continue;
    }
    // After an interrupt, no signal would end a blocked write. PIPE_BUF bytes cannot block.
    const std::string_view piece = interrupted() ? rest.substr(0, PIPE_BUF) : rest;
    const ssize_t written = ::write(STDOUT_FILENO, piece.data(), piece.size());
    if (written >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE) {
      throw OutputClosed();
    } else if (errno != EINTR && errno != EAGAIN) {
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    }
  }
  pending_.clear();
}

}  // namespace holler::cli
