#include <unistd.h>

#include "tests/cli/fixture.h"

namespace holler::test {
namespace {

// `holler chat` in a window of tmux, which tells what a person would see.
class Window {
 public:
  Window(const std::string& script, const ProcessOptions& options)
      : server_({"tmux", "-f", "/dev/null", "-S", socket_, "-D"}, options) {
    // -N keeps it from starting a server of its own, which would outlive the test.
    EXPECT_TRUE(wait_until([&] { return tmux({"start-server"}).status == 0; }));
    EXPECT_EQ(tmux({"new-session", "-d", "-x", "50", "-y", "24", script}).status, 0);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { ::unlink(socket_.c_str()); }

  void press(Lines keys) const {
    keys.insert(keys.begin(), "send-keys");
    tmux(keys);
  }

  // Waits until the screen's last rows are `rows`.
  void expect(const std::string& rows) const {
    std::string screen;
    const auto shown = [&] {
      screen = tmux({"capture-pane", "-p"}).output;
      screen.erase(screen.find_last_not_of('\n') + 1);
      return screen.ends_with(rows);
    };
    if (!wait_until(shown)) {
      throw std::runtime_error("expected:\n" + rows + "\nbut saw:\n" + screen);
    }
  }

 private:
  Outcome tmux(Lines arguments) const {
    arguments.insert(arguments.begin(), {"tmux", "-N", "-u", "-S", socket_});
    Process client(arguments);
    return {client.wait(), client.output()};
  }

  std::string socket_ = testing::TempDir() + "holler-tmux-" + std::to_string(::getpid());
  Process server_;
};

class Chat : public CommandTest {
 protected:
  std::unique_ptr<Process> join() const {
    auto chat = start({"chat"}, true);
    chat->wait_for_output("> ");
    return chat;
  }
};

TEST_F(Chat, TalksWithTelnet) {
  Process telnet({"telnet", "127.0.0.1", std::to_string(broker.port())}, {.terminal = true});
  telnet.wait_for_output("Escape character");
  telnet.write("ping\r");
  telnet.wait_for_output("PONG");
  const auto chat = join();

  chat->write("grüßé\x7f dich\r");
  telnet.wait_for_output("\ngrüß dich\r");
  chat->write("half\xc3 a character\r");
  telnet.wait_for_output("\nhalf a character\r");
  telnet.write("hello from telnet\rSAY;escaped \\x1b[2Jgotcha\r");
  chat->wait_for_output("hello from telnet\r\n");
  chat->wait_for_output("\\x1b[2Jgotcha\r\n");
  EXPECT_THAT(chat->output(), Not(HasSubstr("\x1b[2J")));
}

TEST_F(Chat, QuitCtrlCAndCtrlDLeave) {
  auto room = witness("room");
  for (const auto* keys : {"unsent\x03", "\x04", "/quit\r", " /QUIT \r"}) {
    const auto chat = join();
    chat->write(keys);
    EXPECT_EQ(chat->wait(), 0);
  }
  EXPECT_EQ(run({"chat"}, "/quit\nunsent\n").status, 0);
  EXPECT_EQ(room.sync(), Lines{});
}

TEST_F(Chat, ArrivalsDoNotDisturbALineThatWraps) {
  auto room = witness("room");
  const Window window("exec $HOLLER chat", surroundings());
  window.expect("leaves\n>");
  const std::string first_row = "日本" + std::string(44, 'a');
  window.press({first_row});
  window.expect("leaves\n> " + first_row);
  room.send("PUBLISH room one\n");
  window.expect("leaves\none\n> " + first_row);
  window.press({"bd", "Left"});
  window.expect(first_row + "\nbd");
  room.send("PUBLISH room two\n");
  window.expect("leaves\none\ntwo\n> " + first_row + "\nbd");
  window.press({"c", "Enter"});
  EXPECT_EQ(room.read_line(), first_row + "bcd");
  window.expect("leaves\none\ntwo\n> " + first_row + "\nbcd\n>");
}

TEST_F(Chat, EditsAgainAfterCtrlZAndRestoresTheTerminal) {
  const Window window("PS1='$ ' exec bash --norc +o history", surroundings());
  window.expect("$");
  window.press({"$HOLLER chat", "Enter"});
  window.expect("leaves\n>");
  window.press({"ac"});
  window.expect("> ac");
  window.press({"C-z"});
  window.expect("\n$");
  window.press({"fg", "Enter"});
  window.expect("\n> ac");
  window.press({"Left", "b"});
  window.expect("\n> abc");
  window.press({"C-c"});
  window.expect("\n$");
  window.press({"stty -a | grep -o ' icanon'", "Enter"});
  window.expect("\n icanon\n$");
}

TEST_F(Chat, SendsNothingWhileTheBrokerIsAway) {
  const auto chat = join();
  broker.stop();
  chat->wait_for_output("lost");
  chat->write("anyone?\r");
  chat->wait_for_output("not sent");
  broker.restart();
  chat->wait_for_output("may have missed");
  auto room = witness("room");
  chat->write("\x1b[A\r");
  EXPECT_EQ(room.read_line(), "anyone?");
}

TEST_F(Chat, WorksThroughPipes) {
  auto room = witness("room");
  const auto chat = start({"chat"});
  chat->write("hello\r\n\nbye");
  EXPECT_EQ(room.read_line(), "hello");
  room.send("PUBLISH room welcome\n");
  chat->wait_for_output("welcome");
  chat->close_input();
  EXPECT_EQ(room.read_line(), "bye");
  EXPECT_EQ(chat->wait(), 0);
  EXPECT_EQ(chat->output(), "welcome\n");
}

}  // namespace
}  // namespace holler::test
