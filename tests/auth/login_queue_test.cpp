#include "broker/auth/login_queue.h"

#include <gmock/gmock.h>

namespace holler::auth {
namespace {

class Logins : public testing::Test {
 protected:
  using Counts = std::map<bool, int>;

  LoginAttempt login(const std::string& source, const std::string& password,
                     const std::string& user = "ann") {
    return {.client = ++last_client,
            .source = source,
            .user = user,
            .password = password,
            .hash = "hash",
            .digest = digest_login(user, "hash", password)};
  }
  // Whether it is admitted at once.
  bool add(const std::string& source, const std::string& password,
           const std::string& user = "ann") {
    return queue.add(login(source, password, user), now);
  }
  std::vector<LoginAttempt> start_hashes(std::size_t most) {
    std::vector<LoginAttempt> started;
    while (started.size() < most) {
      const std::optional<LoginAttempt> next = queue.next_to_hash(now);
      if (!next) break;
      started.push_back(*next);
    }
    return started;
  }

  // Lets that much time pass, with one thread whose hashes take none.
  Counts run_for(std::chrono::milliseconds time) {
    Counts outcomes;
    for (const auto end = now + time;; now = std::max(now, queue.next_due(now))) {
      while (std::optional<LoginAttempt> next = queue.next_to_hash(now)) {
        ++hashes;
        queue.report(*next, next->password == "right", now);
      }
      for (const LoginAttempt& attempt : queue.take_finished(now)) ++outcomes[attempt.is_accepted];
      if (queue.next_due(now) > end) {
        now = end;
        return outcomes;
      }
    }
  }
  void make_known(const std::string& user) {
    add("home", "right", user);
    run_for(kNoTime);
  }

  static constexpr bool kAccepted = true;
  static constexpr bool kRejected = false;
  static constexpr std::chrono::milliseconds kNoTime{0};

  LoginQueue queue;
  LoginQueue::Time now{std::chrono::hours(1)};
  core::ClientId last_client = 0;
  int hashes = 0;
};

TEST_F(Logins, ACrowdWithOnePasswordCostsOneHash) {
  for (int i = 0; i < 10'000; ++i) add(std::to_string(i % 7), "right");
  EXPECT_EQ(run_for(kNoTime), (Counts{{kAccepted, 10'000}}));
  EXPECT_EQ(hashes, 1);
  EXPECT_TRUE(add("elsewhere", "right"));
  EXPECT_FALSE(add("elsewhere", "wrong"));
}

TEST_F(Logins, AUserThatIsGoneIsNotRemembered) {
  make_known("ann");
  LoginAttempt attempt = login("home", "right");
  attempt.is_decoy = true;
  EXPECT_FALSE(queue.add(attempt, now));
  EXPECT_TRUE(queue.next_to_hash(now));
}

TEST_F(Logins, ARightPasswordIsNotRefusedHoweverLongItWaits) {
  for (int i = 0; i < 999; ++i) add("nat", "right", std::to_string(i));
  now += std::chrono::hours(1);
  EXPECT_EQ(run_for(kNoTime), (Counts{{kAccepted, 999}}));
}

TEST_F(Logins, OneSourceUsesEveryThreadUntilItHasGuessedWrong) {
  for (int i = 0; i < 20; ++i) add("nat", "typo", std::to_string(i));
  const std::vector<LoginAttempt> started = start_hashes(4);
  ASSERT_EQ(started.size(), 4U);
  for (const LoginAttempt& each : started) queue.report(each, /*is_correct=*/false, now);
  now += LoginQueue::kLongestDelay;
  EXPECT_EQ(start_hashes(4).size(), 1U);
}

TEST_F(Logins, NeitherAQueueNorATypoHoldsUpANeighbourWhoNeedsNoHash) {
  make_known("ann");
  make_known("bob");
  add("nat", "typo", "bob");
  for (int i = 0; i < 100; ++i) add("nat", "right", std::to_string(i));
  EXPECT_TRUE(add("nat", "right", "ann"));
}

TEST_F(Logins, GuessingInParallelIsNoFaster) {
  make_known("ann");
  for (int i = 0; i < 1000; ++i)
    EXPECT_FALSE(add("guesser", i == 500 ? "right" : std::to_string(i)));
  EXPECT_EQ(run_for(kNoTime), Counts());
  EXPECT_TRUE(add("home", "right"));
  // After 0.1, 0.3, 0.7, 1.5, 3.1, 6.1 and 9.1 seconds.
  EXPECT_EQ(run_for(std::chrono::seconds(10)), (Counts{{kRejected, 7}}));
}

TEST_F(Logins, TheOwnersLoginDoesNotTestTheGuessesThatWait) {
  for (int i = 0; i < 1000; ++i) add("guesser", i == 500 ? "right" : std::to_string(i));
  add("home", "right");
  EXPECT_EQ(run_for(kNoTime), (Counts{{kAccepted, 1}}));
}

TEST_F(Logins, HangingUpDoesNotSpareAGuessItsDelay) {
  make_known("ann");
  add("guesser", "guess");
  EXPECT_TRUE(queue.cancel(last_client, now));
  EXPECT_FALSE(add("guesser", "right"));
  EXPECT_EQ(run_for(kNoTime), Counts());
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kAccepted, 1}}));
  EXPECT_TRUE(add("guesser", "right"));
}

TEST_F(Logins, GuessingAtManyUsersIsNoFaster) {
  for (int i = 0; i < 100; ++i) make_known(std::to_string(i));
  for (int i = 0; i < 100; ++i) {
    EXPECT_FALSE(add("guesser", i == 90 ? "right" : "guess", std::to_string(i)));
    if (i < 50) queue.cancel(last_client, now);
  }
  EXPECT_FALSE(run_for(std::chrono::seconds(60)).contains(kAccepted));
}

TEST_F(Logins, ThoseWhoHaveHungUpGoLastButAreAnswered) {
  for (int i = 0; i < 40; ++i) {
    add("nat", i == 39 ? "right" : std::to_string(i), "bob");
    queue.note_hang_up(last_client);
  }
  run_for(std::chrono::seconds(10));
  add("nat", "right");
  EXPECT_EQ(run_for(LoginQueue::kLongestDelay)[kAccepted], 1);
  EXPECT_EQ(run_for(40 * LoginQueue::kLongestDelay)[kAccepted], 1);
}

TEST_F(Logins, AClientThatHasGoneCostsNoHash) {
  add("home", "right");
  EXPECT_FALSE(queue.cancel(last_client, now));
  EXPECT_EQ(run_for(LoginQueue::kLongestDelay), Counts());
  EXPECT_EQ(hashes, 0);
}

TEST_F(Logins, AFleetWithOneOldPasswordDoesNotLockOutItsNeighbours) {
  for (int i = 0; i < 1000; ++i) add("nat", "old");
  add("nat", "right");
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kAccepted, 1}, {kRejected, 1}}));
  EXPECT_EQ(run_for(LoginQueue::kLongestDelay), (Counts{{kRejected, 999}}));
  EXPECT_EQ(hashes, 2);
}

TEST_F(Logins, FailuresAreForgivenInTime) {
  for (int i = 0; i < 5; ++i) add("home", std::to_string(i));
  run_for(LoginQueue::kForgetFailuresAfter + std::chrono::seconds(10));
  add("home", "typo");
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kRejected, 1}}));
}

TEST(Password, IsHashedWithArgon2id) {
  const std::string hash = hash_password("secret");
  EXPECT_THAT(hash, testing::StartsWith("$argon2id$"));
  EXPECT_TRUE(is_password_hash(hash));
  EXPECT_FALSE(is_password_hash("secret"));
  EXPECT_TRUE(verify_password(hash, "secret"));
  EXPECT_FALSE(verify_password(hash, "Secret"));
}

}  // namespace
}  // namespace holler::auth
