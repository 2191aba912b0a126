// The example programs, and the manual that quotes them.

#include <filesystem>
#include <fstream>

#include "tests/client/fixture.h"
#include "tests/support/process.h"

namespace holler::test {
namespace {

class Example : public ClientTest {
 protected:
  Process start(const std::string& name) const {
    return Process({EXAMPLES_DIR "/example_" + name, url_of(broker.frame_port())});
  }
  std::string output_of(const std::string& name) const {
    Process process = start(name);
    EXPECT_EQ(process.wait(), 0);
    EXPECT_EQ(process.errors(), "");
    return process.output();
  }
};

std::string unindented(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string text;
  for (std::string line; std::getline(file >> std::ws, line);) text += line + '\n';
  return text;
}

TEST_F(Example, EachPrintsWhatItShould) {
  EXPECT_EQ(output_of("hello"), "orders.new: two pizzas\na pizza costs 12\n");
  EXPECT_EQ(output_of("resilient"), "42.00 EUR\n");
  EXPECT_EQ(output_of("quotes"), "cooking 2 x pizza\n2400 cents\n");
  EXPECT_EQ(output_of("jobs"), "resizing cat.jpg, attempt 1\na pizza costs 12\n");
  EXPECT_EQ(output_of("pool"), "nobody: no such mailbox\n");
  EXPECT_EQ(output_of("asio"), "a pizza costs 12\n");
  EXPECT_EQ(output_of("presence"), "ci wrote to me\nci is listening\n");
  EXPECT_THAT(output_of("history"), testing::MatchesRegex("[0-9]+: prices.pizza is 12\n"));
}

TEST_F(Example, AProgramAndAPersonAtTelnetTalkBothWays) {
  Process program = start("chat");
  program.wait_for_errors("connected");
  Process person({"telnet", broker.endpoint().host, std::to_string(broker.port())},
                 {.terminal = true});
  person.wait_for_output("Escape character");
  person.write("hello, program\r");
  program.wait_for_output("> hello, program\n");
  program.write("hello, person\n");
  person.wait_for_output("\nhello, person\r");
  program.close_input();
  EXPECT_EQ(program.wait(), 0);
}

TEST(Manual, EveryCppBlockIsPartOfAnExampleThatRuns) {
  std::string examples;
  for (const std::string name :
       {"hello", "resilient", "quotes", "jobs", "pool", "history", "asio", "presence"}) {
    examples += unindented(SOURCE_DIR "/client/examples/" + name + ".cpp");
  }
  const std::string page = unindented(SOURCE_DIR "/docs/client.md");
  const std::string fence = "```cpp\n";
  std::size_t start = page.find(fence);
  ASSERT_NE(start, std::string::npos);
  for (; start != std::string::npos; start = page.find(fence, start)) {
    start += fence.size();
    const std::string block = page.substr(start, page.find("```", start) - start);
    EXPECT_NE(examples.find(block), std::string::npos) << block;
  }
}

}  // namespace
}  // namespace holler::test
