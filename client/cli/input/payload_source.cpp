#include "client/cli/input/payload_source.h"

#include <unistd.h>

#include "client/cli/input/input.h"
#include "client/cli/output/output.h"

namespace holler::cli {

void PayloadSource::declare(Arguments& arguments, const std::string& help) {
  arguments.optional("TEXT", text_, help);
  arguments.optional("-f,--file", file_, "Send this file's bytes as TEXT; - is standard input");
  arguments.exclusive({"TEXT", "--file"});
}

std::optional<std::string> PayloadSource::single_payload(std::size_t limit) const {
  return file_ ? read_file(*file_, limit) : text_;
}

void PayloadSource::for_each(std::size_t limit,
                             const std::function<void(std::string_view)>& on_payload,
                             const std::function<void()>& on_idle) const {
  if (const auto payload = single_payload(limit)) {
    on_payload(*payload);
    return;
  }
  if (::isatty(STDIN_FILENO)) note("type one message on each line; Ctrl-D ends");
  bool any = false;
  const auto on_line = [&](std::string_view line) {
    any = true;
    on_payload(line);
  };
  read_lines(limit, on_line, on_idle);
  if (!any) note("standard input had no lines, so nothing was sent");
}

}  // namespace holler::cli
