#include <unistd.h>

#include <mutex>

#include "client/cli/chat/conversation.h"
#include "client/cli/commands/commands.h"
#include "client/cli/input/input.h"
#include "client/cli/input/line_editor.h"
#include "client/cli/output/output.h"
#include "client/cli/output/text.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

// Stops the reading of lines.
struct Quit : std::exception {};

class Chat final : public Command {
  void declare(Arguments& arguments) override {
    arguments.optional("ROOM", room_, "Such as dev; by default the first room");
    arguments.optional("--nick", nick_, "Your name; on a broker with users, it is your login");
  }

  void run(const Context& context) override {
    if (::isatty(STDIN_FILENO) && is_ansi_terminal(STDOUT_FILENO)) {
      chat_in_terminal(context);
    } else {
      chat_through_pipes(context);
    }
  }

  void enter(Conversation& conversation) const {
    try {
      if (nick_ || room_) conversation.take_nick(nick_.value_or(""));
    } catch (const Error& error) {
      if (nick_ || error.code() != Error::kSyntax) throw;
      throw UsageError("to enter a room, take a name with --nick");
    }
    conversation.join(room_.value_or("room"));
    catch_interrupts();
  }

  void chat_in_terminal(const Context& context) const {
    LineEditor editor;
    const auto notify = [&](std::string_view text) {
      editor.print(context.output.highlight("holler: " + printable(text)));
    };
    Client client = context.connect_to_listen(notify);
    Conversation conversation(client, [&](std::string_view line) { editor.print(line); });
    conversation.refuse_lines_while_offline();
    enter(conversation);
    notify("/help lists the commands; /quit leaves");
    while (const auto line =
               editor.read_line([&] { return conversation.end_reason().has_value(); })) {
      try {
        if (!conversation.run(*line)) break;
      } catch (const Error& error) {
        notify(std::string("not sent: ") + error.what());
      }
    }
    if (const auto reason = conversation.end_reason()) throw Error(*reason);
  }

  void chat_through_pipes(const Context& context) const {
    std::mutex output_mutex;
    std::exception_ptr output_failure;
    const auto show = [&](std::string_view line) {
      const std::scoped_lock lock(output_mutex);
      if (output_failure) return;
      try {
        context.output.write_line(line);
        context.output.flush();
      } catch (const std::exception&) {
        output_failure = std::current_exception();
      }
    };
    Client client = context.connect_to_listen();
    Conversation conversation(client, show);
    enter(conversation);
    note("you are in " + conversation.place());
    bool has_refused = false;
    const auto check = [&] {
      if (const auto reason = conversation.end_reason()) throw Error(*reason);
      const std::scoped_lock lock(output_mutex);
      if (output_failure) std::rethrow_exception(output_failure);
      context.output.flush();  // It notices a reader that has gone.
    };
    const auto say = [&](std::string_view line) {
      try {
        if (!conversation.run(line)) throw Quit();
      } catch (const Error& error) {
        if (!client.is_connected()) throw;
        note(std::string("not sent: ") + error.what());
        has_refused = true;
      }
      check();
    };
    try {
      read_lines(client.broker().max_payload, say, check);
    } catch (const Quit&) {  // NOLINT(bugprone-empty-catch): it ends the input.
    }
    client.close();
    if (has_refused) throw std::runtime_error("not every line was sent");
  }

  std::optional<std::string> room_;
  std::optional<std::string> nick_;
};

}  // namespace

void add_chat(Arguments& holler) {
  holler.subcommand({"chat"}, "Talk in a room, where telnet users are", std::make_unique<Chat>())
      .example("Join the room under a name; /quit leaves it", "holler chat --nick ann")
      .example("Say one line in the room dev",
               "echo 'the build is green' | holler chat dev --nick ci");
}

}  // namespace holler::cli
