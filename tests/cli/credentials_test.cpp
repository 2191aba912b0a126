// Logins and TLS.

#include "tests/cli/fixture.h"
#include "tests/client/config_file.h"
#include "tests/support/certificates.h"

namespace holler::test {
namespace {

class Credentials : public CommandTest {
 protected:
  // The file has to be there before the base starts the broker.
  explicit Credentials(
      std::unique_ptr<ConfigFile> file = std::make_unique<ConfigFile>(ConfigFile::user("shop")))
      : CommandTest(file->flags()), config(std::move(file)) {}

  Outcome script(const std::string& text) const {
    Process process =
        shell(std::string("SECRET='") + kSecret + "' FILE=" + password_file + "; " + text);
    return finish(process);
  }
  Lines as_shop(Lines arguments) const {
    arguments.insert(arguments.begin(), {"--user", "shop", "--password-file", password_file});
    return arguments;
  }

  std::unique_ptr<ConfigFile> config;
  std::string password_file =
      config->save("password", std::string("\xEF\xBB\xBF ") + kSecret + " \r\na comment\r\n");
};

TEST_F(Credentials, ComeFromFlagsVariablesAFileOrTheUrl) {
  for (
      const std::string& command : Lines{
          R"($HOLLER --user shop --password "$SECRET")",
          R"(HOLLER_USER=shop HOLLER_PASSWORD=$SECRET $HOLLER)",
          R"(HOLLER_USER=shop HOLLER_PASSWORD_FILE=$FILE $HOLLER)",
          R"(HOLLER_USER=x HOLLER_PASSWORD=x $HOLLER --user shop --password-file <(echo "$SECRET"))",
          std::string("HOLLER_USER=x $HOLLER --url ${HOLLER_URL/127/shop:") + kSecretInUrl +
              "@127}"}) {
    const Outcome outcome = script(command + " pub a.b hi");
    EXPECT_EQ(outcome.status, 0) << command << ": " << outcome.errors;
  }
  expect_failure(run({"pub", "a.b", "hi"}), 1, "denied: ");
  expect_failure(run(as_shop({"pub", "b", "hi"})), 1, "denied: ");
}

TEST_F(Credentials, AMistakeIsNamedAndNeverShowsThePassword) {
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"--user shop --password s3cret stats", 1, "auth: "},
      {"--url ${HOLLER_URL/127/shop:s3cret@127} stats", 1, "auth: "},
      {"--url holler://shop:s3cret stats", 1, "bad-url: "},
      {"--password s3cret stats", 1, "no user"},
      {"--pasword=s3cret stats", 2, "'--pasword' is no flag"},
      {"holler://shop:s3cret@localhost stats", 2, "'holler:...'"},
      {"--user a --url b:s3cret@localhost stats", 2, "names a user too"},
      {"--password s3cret --password-file $FILE stats", 2, "give one"},
      {"--password-file $FILE.none stats", 1, "No such file"},
      {"--password-file /dev/null stats", 1, "nothing on its first line"},
      {"--user shop --password-file /dev/zero stats", 1, "up to 256 bytes"}};
  for (const auto& [arguments, status, cause] : cases) {
    const Outcome outcome = script("$HOLLER " + arguments);
    expect_failure(outcome, status, cause);
    EXPECT_THAT(outcome.errors, Not(HasSubstr("s3cret")));
  }
  const Outcome help = script("HOLLER_PASSWORD=s3cret $HOLLER --url a:s3cret@b --help");
  EXPECT_THAT(help.output, HasSubstr("--password-file"));
  EXPECT_THAT(help.output, Not(HasSubstr("s3cret")));
}

TEST_F(Credentials, ListenersEndWithTheReasonWhenTheirRightsOrTheirUserGo) {
  succeed(as_shop({"queue", "create", "a.jobs"}));
  const std::vector<std::pair<std::string, std::string>> changes = {
      {ConfigFile::user("shop", "['b']"), "denied: the "},
      {ConfigFile::user("other"), "auth: cannot connect"}};
  for (const auto& [users, reason] : changes) {
    config->reload(broker, ConfigFile::user("shop"));
    const auto sub = listen(as_shop({"sub", "a.*"}));
    const auto work = start(as_shop({"work", "a.jobs", "--", "true"}));
    const auto chat = start(as_shop({"chat"}));
    const auto screen = start(as_shop({"chat"}), true);
    work->wait_for_errors("consuming from");
    chat->wait_for_errors("in the room");
    screen->wait_for_output("> ");

    config->reload(broker, users);
    for (Process* process : {sub.get(), work.get(), chat.get()}) {
      const Outcome outcome = finish(*process);
      expect_failure(outcome, 1, reason);
      EXPECT_EQ(outcome.errors.find(reason), outcome.errors.rfind(reason)) << outcome.errors;
    }
    EXPECT_EQ(screen->wait(), 1);
    EXPECT_THAT(screen->output(), HasSubstr(reason));
  }
}

TEST_F(Credentials, ASubscriptionThatIsNotRestoredIsNotSaidToBe) {
  const auto sub = listen(as_shop({"sub", "a.*"}));
  config->save("holler.toml", ConfigFile::user("shop", "['b']"));
  broker.restart();
  const Outcome outcome = finish(*sub);
  expect_failure(outcome, 1, "denied: the subscription to a.* was not restored");
  EXPECT_THAT(outcome.errors, Not(HasSubstr("subscribed again")));
}

TEST_F(Credentials, AWorkersCommandIsTheSameUserOverTls) {
  Certificates authority;
  const auto [certificate, key] = authority.server();
  config->save("holler.toml", "[tls]\ncertificate = '" + certificate + "'\nkey = '" + key + "'\n" +
                                  ConfigFile::user("shop"));
  broker.restart();
  const std::string secure = "hollers://127.0.0.1:" + std::to_string(broker.frame_port());
  expect_failure(run(as_shop({"--url", secure, "topics"})), 1, "unknown issuer");

  const Outcome outcome = script("h() { $HOLLER --url " + secure + " --ca-file " + authority.ca() +
                                 R"( --user shop --password-file $FILE "$@"; }
      h queue create a.jobs && h pub a.jobs hi && h work a.jobs -n 1 -- \
        sh -c 'cd / && $HOLLER pub a.done && echo "published$HOLLER_PASSWORD"')");
  EXPECT_EQ(outcome.output, "published\n") << outcome.errors;
}

}  // namespace
}  // namespace holler::test
