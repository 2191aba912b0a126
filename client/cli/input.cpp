#include "client/cli/input.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "client/cli/interrupt.h"
#include "client/cli/line_splitter.h"

namespace holler::cli {
namespace {

// False if it was interrupted before the end.
bool read_pieces(int descriptor, const std::string& name,
                 const std::function<void(std::string_view)>& on_piece,
                 const std::function<void()>& on_pause) {
  std::array<char, 64 * 1024> buffer{};
  while (!interrupted()) {
    if (!is_readable(descriptor)) {
      on_pause();
      continue;
    }
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    // Ctrl-C also ends the program that feeds us, perhaps in the middle of a line.
    if (count == 0) return !interrupted();
    if (count > 0) {
      on_piece({buffer.data(), static_cast<std::size_t>(count)});
    } else if (errno != EINTR && errno != EAGAIN) {
      throw std::system_error(errno, std::generic_category(), "cannot read " + name);
    }
  }
  return false;
}

}  // namespace

bool is_readable(int descriptor) {
  pollfd input{.fd = descriptor, .events = POLLIN};
  return ::poll(&input, 1, kTick.count()) > 0;
}

std::string read_file(const std::string& path, std::size_t limit) {
  const bool named = path != "-";
  const std::string name = named ? path : "standard input";
  const std::unique_ptr<FILE, int (*)(FILE*)> file(named ? std::fopen(path.c_str(), "rb") : nullptr,
                                                   std::fclose);
  if (named && !file)
    throw std::system_error(errno, std::generic_category(), "cannot open " + name);
  std::string bytes;
  const auto append = [&](std::string_view piece) {
    bytes += piece;
    if (bytes.size() <= limit) return;
    throw std::runtime_error(fmt::format(
        "{} is over the broker's limit of {} bytes; split it, or raise hollerd's --max-payload",
        name, limit));
  };
  if (!read_pieces(::fileno(named ? file.get() : stdin), name, append, [] {})) die_if_interrupted();
  return bytes;
}

void read_lines(std::size_t limit, const std::function<void(std::string_view)>& on_line,
                const std::function<void()>& on_pause) {
  LineSplitter lines(limit, on_line);
  const auto feed = [&](std::string_view piece) { lines.feed(piece); };
  if (read_pieces(STDIN_FILENO, "standard input", feed, on_pause)) lines.finish();
}

}  // namespace holler::cli
