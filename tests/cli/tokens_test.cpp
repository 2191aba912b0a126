// Tokens, namespaces, and what each kind of user can list.

#include <filesystem>

#include "tests/cli/fixture.h"
#include "tests/client/token_config.h"

namespace holler::test {
namespace {

class Tokens : public CommandTest {
 protected:
  // The file has to be there before the base starts the broker.
  explicit Tokens(std::unique_ptr<TokenConfig> file = std::make_unique<TokenConfig>())
      : CommandTest(file->flags()), config(std::move(file)) {}

  Outcome script(const std::string& text) const {
    Process process = shell("TOKEN=" + token + " FILE=" + token_file + "; " + text);
    return finish(process);
  }
  Lines as(const std::string& role, Lines arguments) const {
    const std::string file = config->save(role, config->token("1h", role));
    arguments.insert(arguments.begin(), {"--token-file", file});
    return arguments;
  }

  std::unique_ptr<TokenConfig> config;
  std::string token = config->token();
  std::string token_file = config->save("token", "\xEF\xBB\xBF " + token + " \r\n");
};

TEST_F(Tokens, AndNamespacesComeFromFlagsVariablesOrTheUrl) {
  const auto sub = listen(as("worker", {"--namespace", "b", "sub", "t", "--count", "4"}));
  const Outcome outcome = script(R"(set -e
      HOLLER_TOKEN=$TOKEN $HOLLER pub t 'in a'
      HOLLER_TOKEN=$TOKEN HOLLER_NAMESPACE=b $HOLLER pub t 1
      HOLLER_TOKEN_FILE=$FILE HOLLER_NAMESPACE=a $HOLLER pub t 2 --namespace b
      HOLLER_PASSWORD=x $HOLLER --token-file $FILE --url $HOLLER_URL/b pub t 3
      $HOLLER --token-file <(echo $TOKEN) --namespace b pub t 4)");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(finish(*sub).output, "t 1\nt 2\nt 3\nt 4\n");
}

TEST_F(Tokens, AMistakeIsNamedAndNeverShowsTheToken) {
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"$HOLLER --token $TOKEN topics", 2, "--token-file"},
      {"$HOLLER topics x $TOKEN", 2, "too many"},
      {"$HOLLER --token-file $TOKEN topics", 1, "cannot read the token file"},
      {"HOLLER_TOKEN=${TOKEN}x $HOLLER topics", 1, "auth: "},
      {R"(HOLLER_TOKEN="Bearer $TOKEN" $HOLLER topics)", 1, "holds no JSON Web Token"},
      {"HOLLER_TOKEN=$TOKEN HOLLER_TOKEN_FILE=$FILE $HOLLER topics", 2, "give one"},
      {"HOLLER_TOKEN=$TOKEN HOLLER_PASSWORD=x $HOLLER topics", 2, "give one"},
      {"$HOLLER --token-file $FILE --namespace '' topics", 2, "needs a name"},
      {"$HOLLER --token-file $FILE --namespace c topics", 1, "denied: "},
      {"$HOLLER --token-file $FILE --namespace a --url $HOLLER_URL/b topics", 1,
       "another namespace"}};
  for (const auto& [command, status, cause] : cases) {
    const Outcome outcome = script(command);
    expect_failure(outcome, status, cause);
    EXPECT_THAT(outcome.errors, Not(HasSubstr(token.substr(token.rfind('.')))));
  }
}

TEST_F(Tokens, AFileIsReadAgainForEachRenewal) {
  const std::string brief = config->token("2s");
  const std::string rotated = config->save("rotated", brief);
  const auto sub = listen({"--token-file", rotated, "sub", "t", "--count", "1"});
  std::filesystem::rename(config->save("next", token), rotated);
  expect_failure(script("HOLLER_TOKEN=" + brief + " $HOLLER sub t"), 1, "expired");
  succeed(as("worker", {"pub", "t", "later"}));
  const Outcome outcome = finish(*sub);
  EXPECT_EQ(outcome.output, "t later\n");
  EXPECT_THAT(outcome.errors, Not(HasSubstr("lost")));
}

TEST_F(Tokens, AWorkersCommandGetsTheFileAndTheNamespace) {
  const Outcome outcome = script(R"(export HOLLER_PASSWORD=unused
      h() { $HOLLER --token-file $FILE --namespace b "$@"; }
      h queue create q --memory && h pub q hi && h work q -n 1 -- \
        sh -c '$HOLLER queue list | head -c 2 && echo "[$HOLLER_TOKEN]"')");
  EXPECT_EQ(outcome.output, "q []\n") << outcome.errors;
}

TEST_F(Tokens, EachRoleListsAndDoesWhatItMayInItsNamespace) {
  succeed(as("worker", {"queue", "create", "mail.out"}));
  succeed(as("worker", {"queue", "create", "other"}));
  succeed(as("worker", {"--namespace", "b", "queue", "create", "elsewhere"}));
  succeed(as("worker", {"pub", "mail.out", "private"}));
  const std::string backup = config->save("backup.db", "");

  EXPECT_THAT(succeed(as("monitor", {"queue", "list"})),
              testing::AllOf(HasSubstr("mail.out waiting=1"), HasSubstr("other "),
                             Not(HasSubstr("elsewhere"))));
  EXPECT_THAT(succeed(as("monitor", {"stats"})), HasSubstr("messages_in 1\n"));
  EXPECT_THAT(succeed(as("monitor", {"stats", "--cluster"})), HasSubstr(" messages_in=1 "));
  EXPECT_THAT(succeed(as("admin", {"--namespace", "b", "stats"})), HasSubstr("messages_in 0\n"));
  for (const char* role : {"monitor", "manager"}) {
    expect_failure(run(as(role, {"queue", "jobs", "mail.out"})), 1, "denied: ");
    expect_failure(run(as(role, {"backup", backup})), 1, "denied: ");
  }
  expect_failure(run(as("manager", {"stats"})), 1, "denied: ");

  EXPECT_EQ(run(as("admin", {"backup", backup})).status, 0);
  EXPECT_EQ(script("grep -qa mail.out " + backup + " && ! grep -qa elsewhere " + backup).status, 0);

  EXPECT_THAT(succeed(as("manager", {"queue", "list"})),
              testing::AllOf(HasSubstr("mail.out waiting=1"), Not(HasSubstr("other"))));
  succeed(as("manager", {"keep", "add", "mail.log"}));
  EXPECT_THAT(succeed(as("monitor", {"keep", "list"})), HasSubstr("mail.log"));
  EXPECT_EQ(succeed(as("manager", {"queue", "purge", "mail.out"})), "deleted 1\n");
  expect_failure(run(as("manager", {"queue", "drop", "other"})), 1, "denied: ");
}

}  // namespace
}  // namespace holler::test
