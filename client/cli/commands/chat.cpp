#include <strings.h>
#include <unistd.h>

#include "client/cli/commands/commands.h"
#include "client/cli/input/input.h"
#include "client/cli/input/line_editor.h"
#include "client/cli/output/output.h"
#include "client/cli/output/text.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

constexpr std::string_view kRoom = "room";

// Stops the reading of lines.
struct Quit : std::exception {};

bool is_quit(std::string_view line) {
  constexpr std::string_view kQuit = "/quit";
  const std::size_t start = line.find_first_not_of(" \t");
  return start != std::string_view::npos &&
         line.find_last_not_of(" \t") + 1 - start == kQuit.size() &&
         ::strncasecmp(&line[start], "/quit", kQuit.size()) == 0;
}

void chat_in_terminal(const Context& context) {
  LineEditor editor;
  const auto notify = [&](std::string_view text) {
    editor.print(context.output.highlight("holler: " + printable(text)));
  };
  Client client = context.connect_to_listen(notify);
  const Subscription room = client.subscribe(
      kRoom, [&](const Message& message) { editor.print(printable(message.payload())); });
  catch_interrupts();
  notify("in the room; /quit or Ctrl-D leaves");
  while (const auto line = editor.read_line([&] { return room.end_reason().has_value(); })) {
    if (is_quit(*line)) break;
    if (line->empty()) continue;
    try {
      if (!client.is_connected()) throw Error(Error::kDisconnected, "the up arrow brings it back");
      client.publish(kRoom, *line);
    } catch (const Error& error) {
      notify(std::string("not sent: ") + error.what());
    }
  }
  if (const auto reason = room.end_reason()) throw Error(*reason);
}

void chat_through_pipes(const Context& context) {
  Client client = context.connect_to_listen();
  Inbox room = client.subscribe(kRoom);
  catch_interrupts();
  note("you are in the room");
  const auto print_arrivals = [&] {
    while (const auto message = room.next(Duration::zero())) {
      context.output.write_line(printable(message->payload()));
    }
    context.output.flush();
  };
  const auto say = [&](std::string_view line) {
    if (is_quit(line)) throw Quit();
    if (!line.empty()) client.publish(kRoom, line);
    print_arrivals();
  };
  try {
    read_lines(client.broker().max_payload, say, print_arrivals);
  } catch (const Quit&) {  // NOLINT(bugprone-empty-catch): it ends the input.
  }
  client.flush();
  print_arrivals();
}

class Chat final : public Command {
  void declare(Arguments&) override {}

  void run(const Context& context) override {
    if (::isatty(STDIN_FILENO) && is_ansi_terminal(STDOUT_FILENO)) {
      chat_in_terminal(context);
    } else {
      chat_through_pipes(context);
    }
  }
};

}  // namespace

void add_chat(Arguments& holler) {
  holler.subcommand({"chat"}, "Talk in the room, where telnet users are", std::make_unique<Chat>())
      .example("Join the room; /quit leaves it", "holler chat")
      .example("Say one line", "echo 'lunch is here' | holler chat");
}

}  // namespace holler::cli
