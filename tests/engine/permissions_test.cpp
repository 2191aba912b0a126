// The rights to manage and to monitor, denials, and users from tokens.

#include "broker/engine/api/permissions.h"
#include "tests/engine/namespace_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Permissions : public NamespaceFixture {
 protected:
  static constexpr ClientId kUser = 2;
  static constexpr ClientId kOther = 3;

  void log_in(ClientId client, core::Rights rights, bool is_from_token = false) {
    users[client] = std::make_shared<core::User>(core::User{.name = "ann",
                                                            .rights = std::move(rights),
                                                            .namespaces = {"/", "red"},
                                                            .is_from_token = is_from_token});
  }

  // As a shard does, it checks the command first.
  std::string attempt(ClientId client, Given given) {
    if (const Refusal refusal = permit(users[client].get(), given.command))
      return std::string(core::name(refusal->code));
    return run(client, std::move(given));
  }

  void reload() {
    engine->reload_rights();
    run_until_idle();
  }

  // Its jobs become dead letters at once.
  static AmqpQueue passing_on_to(const std::string& queue) {
    return {"q", dead_lettering_to(queue, {.durable = true, .max_length = 0})};
  }
};

TEST_F(Permissions, ManagingCoversMatchingNamesAndShowsNoPayload) {
  log_in(kUser, {.manage = {"mine.#"}, .deny = {"mine.not"}});
  for (const std::string name : {"mine.q", "mine.not", "theirs"}) {
    expect(kInRoot, WorkQueue{name, name});
    expect(kInRoot, ToTopic{{name, "secret"}});
    expect(kInRoot, Keep{name});
  }
  expect(kUser, ListQueues());
  const Results visible = visible_part(users[kUser]->rights, *answer().results);
  ASSERT_EQ(visible.queues.size(), 2);
  EXPECT_THAT(visible.queues[0].patterns, ElementsAre("mine.q"));
  EXPECT_THAT(visible.rules, ElementsAre(testing::Field(&KeepRule::pattern, "mine.q")));

  for (const std::string name : {"theirs", "mine.not", "mine.q"}) {
    expect(kInRoot, ListJobs{name});
    const auto job = static_cast<std::uint64_t>(answer().results->page.jobs.at(0).id);
    for (const Given& given : std::vector<Given>{Peek{name}, ListJobs{name}, Get{name},
                                                 Consume{name}, StartReplay{1, name}}) {
      EXPECT_EQ(attempt(kUser, given), "denied") << name << given.command.index();
    }
    for (const Given& given :
         std::vector<Given>{ListConsumers{name}, ManageJob{name, job},
                            ManageJob{name, job, ManageJob::Action::kDelete},
                            ChangeQueue{.name = name, .paused = true}, Redrive{name},
                            Purge{name + ".dead"}, Purge{name, /*as_owner=*/true},
                            Unbind{name, name}, Keep{name, 5}, Forget{name}, DeleteQueue{name}}) {
      EXPECT_EQ(attempt(kUser, given), name == "mine.q" ? "ok" : "denied")
          << name << given.command.index();
    }
  }
  EXPECT_EQ(attempt(kUser, Keep{"mine.#"}), "denied");
}

TEST_F(Permissions, OnlyAMonitorSeesAnotherClientsExclusiveQueueAndNeitherMayTouchIt) {
  expect(kInRoot, AmqpQueue{"own", {.exclusive = true}});
  expect(kInRoot, Bind{"amq.fanout", "own"});
  log_in(kUser, {.manage = {"#"}});
  for (const Given& given :
       std::vector<Given>{Purge{"own"}, Purge{"own", /*as_owner=*/true}, DeleteQueue{"own"},
                          ChangeQueue{.name = "own", .paused = true}, ListConsumers{"own"}}) {
    EXPECT_EQ(attempt(kUser, given), "locked") << given.command.index();
  }
  expect(kUser, ListQueues());
  EXPECT_THAT(answer().results->queues, IsEmpty());

  log_in(kUser, {.monitor = true});
  expect(kUser, ListQueues());
  EXPECT_EQ(answer().results->queues.size(), 1);
  EXPECT_EQ(attempt(kUser, ListConsumers{"own"}), "ok");
  ASSERT_EQ(attempt(kUser, ListExchanges{"amq.fanout"}), "ok");
  EXPECT_EQ(answer().results->exchanges.at(0).bindings.size(), 1);
  for (const Given& given : std::vector<Given>{Peek{"own"}, ListJobs{"own"}, Purge{"own"},
                                               ReadBackup{true}, Keep{"t"}}) {
    EXPECT_EQ(attempt(kUser, given), "denied") << given.command.index();
  }
}

TEST_F(Permissions, AQueueCannotBeBoundToDeniedTopics) {
  log_in(kUser, {.subscribe = {"#"}, .queues = {"#"}});
  expect(kUser, AmqpQueue{"own", {.exclusive = true}});
  for (const char* key : {"a.#", "b.#"})
    expect(kUser, Bind{.source = "amq.topic", .destination = "own", .key = key});
  log_in(kUser, {.subscribe = {"#"}, .queues = {"#"}, .deny = {"a.secret"}});
  reload();
  EXPECT_EQ(patterns, (std::map<std::string, int>{{"a.#", 0}, {"b.#", 1}}));

  const Refusal refusal = permit(users[kUser].get(), declare_work_queue({"q", "a.*"}));
  EXPECT_THAT(refusal ? refusal->text : "",
              HasSubstr("a queue cannot leave out the denied topics"));
  expect(kUser, AmqpExchange{"x"});
  EXPECT_EQ(attempt(kUser, Bind{"amq.topic", "x", /*to_exchange=*/true, "#"}), "denied");
  EXPECT_EQ(
      attempt(kUser, Bind{.source = "amq.topic", .destination = "own", .key = "#", .remove = true}),
      "ok");
  EXPECT_EQ(attempt(kUser, WorkQueue{"q", "a.open"}), "ok");
}

TEST_F(Permissions, NoRouteLeadsToADeniedTopicOrQueue) {
  log_in(kUser, {.publish = {"#"}, .queues = {"#"}, .deny = {"secret.#"}});
  expect(kInRoot, WorkQueue{"audit", "secret.#"});
  expect(kInRoot, WorkQueue{"secret.q", "open"});
  expect(kInRoot, Bind{"amq.fanout", "amq.topic", /*to_exchange=*/true});
  ToExchanges copied = to("amq.topic", "harmless");
  copied.entries.front().extra_keys = {"secret.a"};
  for (const ToExchanges& publish :
       {to("amq.topic", "secret.a"), to("amq.fanout", "secret.a"), to("amq.topic", "secret..a"),
        copied, to("", "secret.q"), to("", "secret.q.dead")}) {
    expect(kUser, publish, "denied");
  }
  expect(kUser, AmqpQueue{"q",
                          {.max_length = 0,
                           .dead_letter_exchange = "amq.topic",
                           .dead_letter_key = "secret.a"}});
  expect(kUser, to("", "q"));
  EXPECT_EQ(counts("q"), (Counts{.delayed = 1}));
  EXPECT_EQ(counts("audit"), Counts());
  EXPECT_EQ(counts("secret.q"), Counts());
  // A queue that takes an allowed topic must not keep the user from that topic.
  expect(kUser, to("amq.topic", "open"));
  EXPECT_THAT(live, ElementsAre("open"));
}

TEST_F(Permissions, AReloadLeavesAUserFromATokenAlone) {
  expect(kInRoot, WorkQueue{"q", "t"});
  log_in(kUser, {.queues = {"q"}}, /*is_from_token=*/true);
  log_in(kOther, {.queues = {"q"}});
  expect(kUser, Consume{"q", 1});
  expect(kOther, Consume{"q", 2});
  log_in(kOther, {});
  reload();
  EXPECT_THAT(ended, ElementsAre(2));

  // Also if the token has only just replaced the file's user.
  log_in(kOther, {.queues = {"q"}});
  expect(kOther, Consume{"q", 3});
  log_in(kOther, {.queues = {"q"}}, /*is_from_token=*/true);
  submit(kOther, UpdateRights{users[kOther]});
  reload();
  EXPECT_THAT(ended, ElementsAre(2));
}

TEST_F(Permissions, DeadLettersGoByTheRightsOfTheTokenThatDeclaredTheirQueue) {
  expect(kInRoot, AmqpQueue{"dead", {.durable = true}});
  log_in(kUser, {.queues = {"q", "dead"}}, /*is_from_token=*/true);
  expect(kUser, passing_on_to("dead"));
  log_in(kUser, {.queues = {"q"}});  // A namesake that declares nothing changes nothing.
  crash_and_restart();
  fill("q", {"1"});
  EXPECT_THAT(drain("dead"), ElementsAre("1"));

  log_in(kOther, {.queues = {"#"}, .deny = {"dead"}}, /*is_from_token=*/true);
  expect(kOther, passing_on_to("dead"));
  log_in(kUser, {.queues = {"#"}});
  fill("q", {"2"});
  EXPECT_THAT(drain("dead"), IsEmpty());
  log_in(kOther, {.queues = {"#"}}, /*is_from_token=*/true);
  expect(kOther, passing_on_to("dead"));
  pass(1s);
  EXPECT_THAT(drain("dead"), ElementsAre("2"));
}

TEST_F(Permissions, TheFilesUserTakesAQueueOverFromATokenOfItsName) {
  expect(kInRoot, AmqpQueue{"dead", {.durable = true}});
  log_in(kUser, {.queues = {"q", "dead"}}, /*is_from_token=*/true);
  expect(kUser, passing_on_to("dead"));
  log_in(kUser, {.queues = {"q", "dead"}});
  expect(kUser, passing_on_to("dead"));
  crash_and_restart();
  log_in(kUser, {.queues = {"q"}});
  fill("q", {"1"});
  EXPECT_THAT(drain("dead"), IsEmpty());
  log_in(kUser, {.queues = {"q", "dead"}});
  pass(1s);
  EXPECT_THAT(drain("dead"), ElementsAre("1"));
}

TEST_F(Permissions, ABackupGivesWayWhenItIsIdleOrOneOfTheWholeBrokerIsWanted) {
  expect(kInRed, WorkQueue{"q", "t"});
  expect(kInRed, ReadBackup{true});
  pass(9s);
  expect(kInBlue, ReadBackup{true}, "limit");
  pass(1s);
  expect(kInBlue, ReadBackup{true});
  expect(kInRed, ReadBackup(), "limit");
  expect(kInRoot, ReadBackup{true, /*of_all_namespaces=*/true});
  expect(kInBlue, ReadBackup{true}, "limit");
  expect(kInRoot, ReadBackup{false, /*of_all_namespaces=*/true});
}

TEST_F(Permissions, AUserWhoLeavesANamespaceHasNoRightsThere) {
  red().is_declared = true;
  log_in(kInRed, {.queues = {"#"}});
  expect(kInRed, AmqpQueue{"dead"});
  expect(kInRed, passing_on_to("dead"));
  expect(kInRed, Consume{"dead", 4});
  reload();
  EXPECT_THAT(ended, IsEmpty());

  users[kInRed] = std::make_shared<core::User>(core::User{"ann", "", {.queues = {"#"}}});
  reload();
  EXPECT_THAT(ended, ElementsAre(4));
  expect(kAlsoInRed, to("", "q"));
  EXPECT_THAT(take_all(kAlsoInRed, "dead"), IsEmpty());

  users[kAlsoInRed] =
      std::make_shared<core::User>(core::User{"bob", "", {.queues = {"#"}}, {"red"}});
  expect(kAlsoInRed, passing_on_to("dead"));
  pass(1s);
  EXPECT_THAT(take_all(kAlsoInRed, "dead"), ElementsAre("x"));
}

TEST_F(Permissions, ABackupHasOneNamespaceUnlessAllAreAskedFor) {
  for (const ClientId client : {kInRoot, kInRed, kInBlue}) {
    expect(client, WorkQueue{"q", "t"});
    expect(client, ToTopic{{"t", "payload of " + namespace_of(client).name}});
  }
  const auto back_up = [&](bool of_all) {
    std::string copy;
    for (ReadBackup command{true, of_all};
         run(kInRed, command) == "ok" && !answer().results->backup.empty();
         command.from_start = false) {
      copy += answer().results->backup;
    }
    return copy;
  };
  const std::string own = back_up(/*of_all=*/false);
  EXPECT_NE(own.find("payload of red"), std::string::npos);
  for (const char* trace : {"blue", "payload of /"})
    EXPECT_EQ(own.find(trace), std::string::npos) << trace;
  EXPECT_NE(back_up(/*of_all=*/true).find("payload of blue"), std::string::npos);

  expect(kInRed, ReadBackup{true, /*of_all_namespaces=*/true});
  expect(kInRed, ReadBackup(), "storage");
  entered[kInRed] = "blue";
  expect(kInRed, UpdateRights());
  expect(kInRoot, ReadBackup{true});
}

}  // namespace
}  // namespace holler::engine
