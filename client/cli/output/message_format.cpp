#include "client/cli/output/message_format.h"

#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/text.h"

namespace holler::cli {

void MessageFormat::declare(Arguments& arguments) {
  arguments.flag("--lines", lines_, "Print only each payload and a line feed");
  arguments.flag("--raw", raw_, "Print the exact bytes of each payload and nothing else");
  arguments.flag("--json", json_, "Print each message, with its headers, as a line of JSON");
  arguments.exclusive({"--lines", "--raw", "--json"});
}

void MessageFormat::print(const Message& message, Output& output,
                          std::optional<std::uint32_t> attempts) const {
  if (raw_) {
    output.write(message.payload());
  } else if (json_) {
    output.write_line(to_json(message, attempts));
  } else if (lines_ && !output.is_terminal()) {
    output.write_line(message.payload());
  } else {
    const bool with_topic = !lines_ && !message.topic().empty();
    const auto reason = attempts && !lines_ ? message.header("dead-reason") : std::nullopt;
    if (reason) output.write('[' + printable(*reason) + "] ");
    if (with_topic) output.write(output.highlight(printable(message.topic())) + ' ');
    output.write_line(printable(message.payload()));
  }
}

}  // namespace holler::cli
