// What an operator does: the file, passwords, reloads, logs, and the manual's way to TLS.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "tests/e2e/conversation.h"
#include "tests/support/certificates.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Operator : public testing::Test {
 protected:
  using Causes = std::map<std::string, std::string>;

  struct Outcome {
    int status;
    std::string output;
    std::string errors;
  };

  static Outcome run(const Lines& command, const std::string& input = "",
                     const ProcessOptions& options = {}) {
    Process process(command, options);
    process.write(input);
    process.close_input();
    return {process.wait(), process.output(), process.errors()};
  }

  static std::string hash_of(const std::string& input) {
    const Outcome made = run(hollerd({"hash-password"}), input);
    EXPECT_EQ(made.status, 0) << made.errors;
    return made.output.substr(0, made.output.find('\n'));
  }

  static std::string user(const std::string& name, const std::string& hash) {
    return "[[users]]\nname = '" + name + "'\npassword_hash = '" + hash +
           "'\npublish = ['#']\nsubscribe = ['#']\n";
  }

  static std::string tls(const Certificates::Identity& identity) {
    return "[tls]\ncertificate = '" + identity.certificate + "'\nkey = '" + identity.key + "'\n";
  }

  static std::string log_in(const Broker& broker, const std::string& login) {
    return code(LineClient({.host = "127.0.0.1", .port = broker.port()}).ask("AUTH " + login));
  }

  // The answer's code over TLS; empty unless `ca` vouches for the broker.
  static std::string log_in_securely(const Broker& broker, const std::string& ca,
                                     const std::string& login) {
    const std::string answers =
        run({"openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile", ca, "-connect",
             "127.0.0.1:" + std::to_string(broker.port())},
            "AUTH " + login + "\nQUIT\n")
            .output;
    return answers.empty() ? "" : code(answers.substr(0, answers.find('\n')));
  }

  static std::string project_file(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(SOURCE_DIR "/" + name).rdbuf();
    return text.str();
  }

  static Lines shell_blocks_under(const std::string& heading, const std::string& page) {
    std::istringstream text(page.substr(page.find(heading + "\n")).substr(heading.size()));
    Lines blocks;
    for (std::string line; std::getline(text, line) && !line.starts_with("## ");) {
      if (line != "```sh") continue;
      blocks.emplace_back();
      while (std::getline(text, line) && line != "```") blocks.back() += line + "\n";
    }
    return blocks;
  }

  static std::string aimed_at(const Broker& broker, std::string commands) {
    const std::map<std::string, int> ports{
        {"4655", broker.port()}, {"4656", broker.frame_port()}, {"4657", broker.http_port()}};
    const std::string host = "localhost:";
    for (auto at = commands.find(host); at != std::string::npos; at = commands.find(host, at)) {
      at += host.size();
      commands.replace(at, 4, std::to_string(ports.at(commands.substr(at, 4))));
    }
    return commands;
  }

  // Returns the flags that name the file.
  Lines configure(const std::string& text) const {
    std::ofstream(file) << text;
    return {"--config", file};
  }

  Outcome check(const std::string& text) const {
    configure(text);
    return run(hollerd({"--check-config", "--config", file}));
  }

  ScratchDirectory directory;
  std::string file = directory.path() / "holler.toml";
};

TEST_F(Operator, AFlagBeatsAVariableWhichBeatsTheFile) {
  configure("max_payload = 1\nmax_subscriptions = 1\nthreads = 1\n");
  const Broker broker({"--threads", "3"}, {.environment = {{"HOLLER_CONFIG", file},
                                                           {"HOLLER_THREADS", "2"},
                                                           {"HOLLER_MAX_PAYLOAD", "2"}}});
  auto client = subscriber(broker, "one");
  EXPECT_EQ(code(client.ask("SUBSCRIBE two")), "-ERR limit");
  EXPECT_EQ(counter(client, "threads"), 3);
  EXPECT_EQ(client.ask("PUBLISH one 12"), "MESSAGE one 12");
  EXPECT_EQ(code(client.ask("PUBLISH t 123")), "-ERR too-long");
}

TEST_F(Operator, ChecksAFileAndItsCertificatesWithoutStarting) {
  const Broker running;
  const Outcome good = check("port = " + std::to_string(running.port()) +
                             "\nframe_port = 0\nhttp_port = 0\nhost = '0.0.0.0'\n" +
                             "allow_plaintext_logins = true\n" + user("ann", hash_of("x")));
  EXPECT_EQ(good.status, 0);
  EXPECT_THAT(good.output, HasSubstr("is good: 1 user\n"));
  EXPECT_THAT(good.errors, HasSubstr("warning: passwords can cross the network unencrypted"));

  Certificates authority;
  const auto server = authority.server();
  EXPECT_EQ(check(tls(server)).status, 0);
  for (const auto& [text, cause] : Causes{
           {"\nprot = 1", file + ":2: unknown key \"prot\"; did you mean port?"},
           {"host = '0.0.0.0'", "--allow-anonymous"},
           {"host = '0.0.0.0'\n" + user("ann", hash_of("x")), "--allow-plaintext-logins"},
           {tls({server.certificate, authority.server().key}), "the certificate's own private key"},
           {tls({"missing.pem", server.key}), directory.path() / "missing.pem"}}) {
    const Outcome bad = check(text);
    EXPECT_EQ(bad.status, 1);
    EXPECT_THAT(bad.errors, AllOf(testing::MatchesRegex("hollerd: [^\n]+\n"), HasSubstr(cause)));
  }
}

TEST_F(Operator, NeverStartsWithoutTheFileThatWasNamed) {
  const std::string pipe = directory.path() / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  for (const auto& [path, cause] : Causes{{file, "No such file"},
                                          {directory.path(), "directory"},
                                          {pipe, "not a regular file"},
                                          {"", "--config"}}) {
    const Outcome outcome = run(hollerd({"--port", "0", "--config", path}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

TEST_F(Operator, AHashLetsInItsPasswordHoweverTheLineEnded) {
  const Broker broker(configure(user("ann", hash_of("grüß dich")) +
                                user("bob", hash_of("grüß dich\n")) +
                                user("cy", hash_of("\xEF\xBB\xBFgrüß dich\r\n"))));
  for (const std::string name : {"ann", "bob", "cy"}) {
    EXPECT_EQ(log_in(broker, name + " grüß dich"), "+OK") << name;
  }
  EXPECT_EQ(log_in(broker, "ann grüß"), "-ERR auth");
}

TEST_F(Operator, APasswordThatALineCannotCarryIsRefusedUnseen) {
  for (const auto& [input, cause] : Causes{{"\n", "empty"},
                                           {repeated("secret", 43), "longer"},
                                           {"secret\n\n", "one line"},
                                           {"secret\x1b", "control"},
                                           {" secret", "blank"},
                                           {"secret \n", "blank"}}) {
    const Outcome outcome = run(hollerd({"hash-password"}), input);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.output, "");
    EXPECT_THAT(outcome.errors, AllOf(HasSubstr(cause), Not(HasSubstr("secret"))));
  }
  for (const Lines& flags : {Lines{"hash-password", "secret"}, Lines{"--password=secret"},
                             Lines{"--tls-key=-----BEGIN secret"}}) {
    const Outcome outcome = run(hollerd(flags));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, Not(HasSubstr("secret")));
  }
}

TEST_F(Operator, ATerminalAsksForThePasswordTwiceAndDoesNotShowIt) {
  for (const std::string again : {"secret", "secrets"}) {
    Process hasher(hollerd({"hash-password"}), {.terminal = true});
    hasher.wait_for_output("Password: ");
    hasher.write("secret\r");
    hasher.wait_for_output("Again: ");
    hasher.write(again + "\r");
    EXPECT_EQ(hasher.wait(), again == "secret" ? 0 : 1);
    EXPECT_THAT(hasher.output(), AllOf(HasSubstr(again == "secret" ? "$argon2id$" : "differ"),
                                       Not(HasSubstr("secret"))));
  }
}

TEST_F(Operator, WhoeverDoesNotLogInInTimeIsDropped) {
  const Broker broker(configure("login_timeout = '50ms'\n" + user("ann", hash_of("x"))));
  EXPECT_THAT(LineClient(broker.endpoint()).read_to_end(), testing::ElementsAre(HasSubstr("50ms")));
}

TEST_F(Operator, AReloadChangesUsersAndKeepsThoseStillAllowed) {
  const std::string hash = hash_of("x");
  const Broker broker(configure(user("ann", hash) + user("bob", hash)));
  LineClient ann(broker.endpoint());
  ann.run("AUTH ann x");
  ann.run("SUBSCRIBE t");
  LineClient bob(broker.endpoint());
  bob.run("AUTH bob x");

  configure("max_backlog = '1MiB'\n" + user("ann", hash) + user("cy", hash));
  EXPECT_THAT(broker.reload(), AllOf(HasSubstr("these changes need a restart: max_backlog\n"),
                                     HasSubstr("reloaded: 2 users\n")));
  EXPECT_EQ(codes(bob.read_to_end()), Lines{"-ERR auth"});
  LineClient cy(broker.endpoint());
  cy.run("AUTH cy x");
  cy.run("PUBLISH t hello");
  EXPECT_EQ(ann.read_line(), "MESSAGE t hello");
  EXPECT_EQ(log_in(broker, "bob x"), "-ERR auth");
}

TEST_F(Operator, ABadReloadLeavesTheOldUsersInForce) {
  const std::string hash = hash_of("x");
  const Broker broker(
      configure("host = '0.0.0.0'\nallow_plaintext_logins = true\n" + user("ann", hash)));
  EXPECT_THAT(broker.log(), HasSubstr("passwords can cross the network unencrypted"));
  const auto expect_no_change = [&](const std::string& cause) {
    EXPECT_THAT(broker.reload(), AllOf(HasSubstr(" error reload failed"), HasSubstr(cause),
                                       Not(HasSubstr("secret"))));
    EXPECT_EQ(log_in(broker, "ann x"), "+OK");
  };
  configure(user("bob", hash) + "password = 'secret'");
  expect_no_change(file + ":6: ");
  configure("");
  expect_no_change("restart the broker");
  std::filesystem::remove(file);
  expect_no_change("No such file");
}

TEST_F(Operator, AHalfWrittenFileOpensNothingUp) {
  const Broker broker(configure(""));
  const auto reload = [&](const std::string& text) {
    configure(text);
    return broker.reload();
  };
  const std::string guests = "[anonymous]\nsubscribe = ['news']\n";
  EXPECT_THAT(reload(guests), HasSubstr("reloaded"));
  EXPECT_THAT(reload(""), AllOf(HasSubstr("reload failed"), HasSubstr("no [anonymous] table")));
  EXPECT_THAT(reload(guests + user("ann", hash_of("x"))), HasSubstr("reloaded"));
  for (const std::string& text : Lines{"", "allow_anonymous = true\n", guests}) {
    EXPECT_THAT(reload(text), AllOf(HasSubstr("reload failed"), HasSubstr("no [[users]]")));
  }
  EXPECT_EQ(code(LineClient(broker.endpoint()).ask("PUBLISH t x")), "-ERR denied");
  EXPECT_EQ(log_in(broker, "ann x"), "+OK");
}

TEST_F(Operator, AReloadIsJudgedOnTheAddressInUse) {
  const Broker broker(configure("host = '0.0.0.0'\nallow_anonymous = true\n"));
  configure("");
  EXPECT_THAT(broker.reload(), HasSubstr("0.0.0.0 is not a loopback address"));
}

TEST_F(Operator, UsersAndCertificatesAreReloadedTogetherOrNotAtAll) {
  const std::string hash = hash_of("x");
  Certificates first;
  Certificates second;
  const auto old_server = first.server();
  const auto new_server = second.server();
  const Broker broker(configure(tls(old_server) + user("ann", hash)));

  for (const std::string& half_good :
       {tls({new_server.certificate, old_server.key}) + user("bob", hash),
        tls(new_server) + user("bob", "no hash")}) {
    configure(half_good);
    EXPECT_THAT(broker.reload(), HasSubstr("reload failed"));
    EXPECT_EQ(log_in_securely(broker, first.ca(), "ann x"), "+OK");
  }
  configure(tls(new_server) + user("bob", hash));
  EXPECT_THAT(broker.reload(), AllOf(HasSubstr("reloaded"), Not(HasSubstr("restart"))));
  EXPECT_EQ(log_in_securely(broker, second.ca(), "bob x"), "+OK");
  EXPECT_EQ(log_in_securely(broker, first.ca(), "bob x"), "");

  configure(user("bob", hash));
  EXPECT_THAT(broker.reload(), HasSubstr("need a restart: tls.certificate"));
  EXPECT_EQ(log_in_securely(broker, second.ca(), "bob x"), "+OK");
}

TEST_F(Operator, TheHintForTlsWorksAsPrintedAndVerifiesTheName) {
  Certificates authority;
  const auto follow_hint = [&](const std::string& names) {
    const Broker broker(configure(tls(authority.server(names))));
    EXPECT_TRUE(wait_until([&] { return broker.log().ends_with('\n'); }));
    const std::string log = broker.log();
    return run({"sh", "-c", log.substr(log.find("openssl s_client"))}, "PING\nQUIT\n");
  };
  EXPECT_EQ(follow_hint("DNS:localhost").output, "PONG\n+OK bye\n");
  const Outcome refused = follow_hint("DNS:other.example");
  EXPECT_EQ(refused.output, "");
  EXPECT_THAT(refused.errors, HasSubstr("hostname mismatch"));
}

TEST_F(Operator, TlsCanBeForSomePortsOnly) {
  Certificates authority;
  const Broker broker(configure(tls(authority.server()) + "ports = ['frames']"));
  EXPECT_EQ(chatter(broker).ask("PING"), "PONG");
  EXPECT_THAT(LineClient({.host = "127.0.0.1", .port = broker.frame_port()}).ask("PING"),
              HasSubstr("this port takes TLS"));
}

TEST_F(Operator, HttpTakesItsSitesFromTheFileAndWorksThroughARemappedPort) {
  const Broker broker(
      configure("[http]\norigins = ['https://App.example:443/']\nhosts = ['Broker.example']"));
  const auto status = [&](const std::string& host, const std::string& origin) {
    return LineClient({.host = "127.0.0.1", .port = broker.http_port()})
        .ask("GET /v1/stats HTTP/1.1\r\nHost: " + host + "\r\nOrigin: " + origin + "\r\n\r")
        .substr(9, 3);
  };
  EXPECT_EQ(status("localhost:8080", "http://localhost:8080"), "200");
  EXPECT_EQ(status("broker.example", "https://app.example"), "200");
  EXPECT_EQ(status("broker.example", "https://other.example"), "403");
  EXPECT_EQ(status("other.example", "https://app.example"), "403");
}

TEST_F(Operator, TheLastOfManyQuickEditsIsInForce) {
  const std::string hash = hash_of("x");
  const Broker broker(configure(user("ann", hash)));
  std::string users;
  for (int count = 1; count <= 20; ++count) {
    users += user("user" + std::to_string(count), hash);
    std::ofstream(file + ".new") << users;
    std::filesystem::rename(file + ".new", file);
    broker.process().signal(SIGHUP);
  }
  broker.process().wait_for_errors("reloaded: 20 users");
  EXPECT_EQ(log_in(broker, "user20 x"), "+OK");
}

TEST_F(Operator, TheJsonLogIsValidWhateverTheBytes) {
  Broker broker(configure("log_format = 'JSON'"));
  broker.stop();
  const auto odd = directory.path() / "\"\\\n\x1b\xffé";
  std::filesystem::create_directory(odd);
  std::ofstream(odd / "holler.toml") << "log_format = 'json'\n" << tls({"missing.pem", "key.pem"});
  const Outcome failed = run(hollerd({"--port", "0", "--config", odd / "holler.toml"}));
  EXPECT_EQ(failed.status, 1);

  const std::string print_each_object = R"(import json, sys
for line in sys.stdin.buffer:
    print('{time} {level} {message}'.format(**json.loads(line))))";
  const Outcome parsed =
      run({"python3", "-X", "utf8", "-c", print_each_object}, broker.log() + failed.errors);
  EXPECT_EQ(parsed.status, 0) << parsed.errors;
  EXPECT_THAT(parsed.output, AllOf(HasSubstr("Z info stopping\n"), HasSubstr("Z error cannot use"),
                                   HasSubstr(R"(/"\\x0a\x1b\xffé/missing.pem)")));
}

TEST_F(Operator, TheLogLevelHidesLesserEvents) {
  configure("log_level = 'warning'\nport = 1");
  Process broker(hollerd({"--config", file, "--port", "0", "--data", directory.path() / "data"}));
  broker.wait_for_errors(" warning ");
  broker.signal(SIGTERM);
  EXPECT_EQ(broker.wait(), 0);
  EXPECT_THAT(broker.errors(), testing::MatchesRegex("[^\n]*port has no effect[^\n]*\n"));
}

TEST_F(Operator, TheImagesHealthCheckNeedsNoLoginAndSeesAHang) {
  const std::string dockerfile = project_file("Dockerfile");
  const std::size_t start = dockerfile.find(" CMD ", dockerfile.find("\nHEALTHCHECK ")) + 5;
  const std::string probe = dockerfile.substr(start, dockerfile.find('\n', start) - start);
  Certificates authority;
  const std::string users = user("ann", hash_of("x"));
  const std::string strictest = tls(authority.server()) + "client_ca = '" + authority.ca() +
                                "'\nclient_certificates = 'required'";
  for (const std::string& text : {users, users + strictest}) {
    Broker broker(configure(text));
    const ProcessOptions image{.environment = {{"HOLLER_PORT", std::to_string(broker.port())}}};
    EXPECT_EQ(run({"sh", "-c", probe}, "", image).status, 0);
    broker.process().signal(SIGSTOP);
    EXPECT_EQ(run({"timeout", "0.3", "sh", "-c", probe}, "", image).status, 124);
    broker.process().signal(SIGCONT);
    broker.stop();
    // The tests' own variables, such as HOLLER_MODEL_SEEDS, are named as no settings.
    std::istringstream log(broker.log());
    for (std::string line; std::getline(log, line);) {
      if (line.find("is no setting") != std::string::npos) continue;
      EXPECT_THAT(line, Not(HasSubstr(" warning ")));
    }
  }
}

TEST_F(Operator, TheManualListsEverySetting) {
  const std::string page = project_file("docs/configuration.md");
  std::istringstream help(run(hollerd({"--help"})).output);
  int flags = 0;
  for (std::string line; std::getline(help, line);) {
    if (!line.starts_with("  --") || line.starts_with("  --version")) continue;
    ++flags;
    EXPECT_THAT(page, HasSubstr(line.substr(2, line.find(' ', 2) - 2)));
  }
  EXPECT_GE(flags, 25);
}

// Only the ports differ from what a reader types.
TEST_F(Operator, TheManualLeadsToABrokerWithTlsAndTwoUsers) {
  const std::string programs = std::filesystem::path(hollerd().front()).parent_path();
  const std::string home = directory.path();
  const auto in_new_terminal = [&](const std::string& commands) {
    const Outcome outcome =
        run({"sh", "-ec", "PATH=$0:$PATH; cd \"$1\"\n" + commands, programs, home}, "",
            {.environment = {{"no_proxy", "localhost"}}});
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.output;
  };
  std::optional<Broker> broker;
  std::string commands;
  for (const std::string& block : shell_blocks_under("## A broker with TLS and two users",
                                                     project_file("docs/operations.md"))) {
    if (block == "hollerd --config holler.toml\n") {
      ASSERT_THAT(in_new_terminal(std::exchange(commands, "")), HasSubstr("is good: 2 users"));
      broker.emplace(Lines{"--config", "holler.toml"},
                     ProcessOptions{.launcher = {"env", "-C", home + "/secure"}});
    } else {
      commands += block;
    }
  }
  ASSERT_TRUE(broker);
  EXPECT_THAT(in_new_terminal(aimed_at(*broker, commands)),
              AllOf(HasSubstr("two pizzas"), HasSubstr("one salad"), HasSubstr("\n-ERR denied")));
}

}  // namespace
}  // namespace holler::test
