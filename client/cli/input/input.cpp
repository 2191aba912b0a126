#include "client/cli/input/input.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "client/cli/input/line_splitter.h"
#include "client/cli/process/descriptor.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

// False if it was interrupted before the end.
bool read_pieces(int descriptor, const std::string& name,
                 const std::function<void(std::string_view)>& on_piece,
                 const std::function<void()>& on_idle) {
  std::array<char, 64 * 1024> buffer{};
  while (!interrupted()) {
    if (!is_ready(descriptor, POLLIN)) {
      on_idle();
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

std::string read_file(const std::string& path, std::size_t limit) {
  const bool is_file = path != "-";
  const std::string name = is_file ? path : "standard input";
  const std::string failure = "cannot open " + name;
  const Descriptor file(is_file ? checked(::open(path.c_str(), O_RDONLY), failure) : -1);
  std::string bytes;
  const auto append = [&](std::string_view piece) {
    bytes += piece;
    if (bytes.size() <= limit) return;
    throw std::runtime_error(fmt::format(
        "{} is over the broker's limit of {} bytes; split it, or raise hollerd's --max-payload",
        name, limit));
  };
  if (!read_pieces(is_file ? file.get() : STDIN_FILENO, name, append, [] {})) die_if_interrupted();
  return bytes;
}

void read_lines(std::size_t limit, const std::function<void(std::string_view)>& on_line,
                const std::function<void()>& on_idle) {
  LineSplitter lines(limit, on_line);
  const auto feed = [&](std::string_view piece) { lines.feed(piece); };
  if (read_pieces(STDIN_FILENO, "standard input", feed, on_idle)) lines.finish();
}

}  // namespace holler::cli
