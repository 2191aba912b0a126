#include "broker/auth/login_queue.h"

#include <gmock/gmock.h>

namespace holler::auth {
namespace {

class Logins : public testing::Test {
 protected:
  using Counts = std::map<LoginAttempt::Outcome, int>;

  LoginAttempt login(const std::string& source, const std::string& password) const {
    return {.source = source,
            .user = "ann",
            .password = password,
            .digest = digest_login("ann", "hash", password),
            .started = now};
  }

  // Lets that much time account, with hashes that take none.
  Counts run_for(std::chrono::milliseconds time) {
    Counts outcomes;
    for (const auto end = now + time;; now = std::max(now, queue.next_due())) {
      while (std::optional<LoginAttempt> next = queue.next_to_hash(now)) {
        ++hashes;
        queue.report(*next, next->password == "right", now);
      }
      for (const LoginAttempt& attempt : queue.take_finished(now)) ++outcomes[attempt.outcome];
      if (queue.next_due() > end) {
        now = end;
        return outcomes;
      }
    }
  }

  static constexpr auto kAccepted = LoginAttempt::Outcome::kAccepted;
  static constexpr auto kRejected = LoginAttempt::Outcome::kRejected;
  static constexpr std::chrono::milliseconds kNoTime{0};

  LoginQueue queue;
  LoginQueue::Time now{std::chrono::hours(1)};
  int hashes = 0;
};

TEST_F(Logins, ACrowdWithOnePasswordCostsOneHash) {
  for (int i = 0; i < 10'000; ++i) queue.add(login(std::to_string(i % 7), "right"));
  EXPECT_EQ(run_for(kNoTime), (Counts{{kAccepted, 10'000}}));
  EXPECT_EQ(hashes, 1);
  EXPECT_TRUE(queue.admits_at_once(login("elsewhere", "right"), now));
  EXPECT_FALSE(queue.admits_at_once(login("elsewhere", "wrong"), now));
}

TEST_F(Logins, AUserThatIsGoneIsNotRemembered) {
  LoginAttempt attempt = login("home", "right");
  queue.add(attempt);
  run_for(kNoTime);
  attempt.is_decoy = true;
  EXPECT_FALSE(queue.admits_at_once(attempt, now));
  queue.add(attempt);
  EXPECT_TRUE(queue.next_to_hash(now));
}

TEST_F(Logins, GuessesThatRanOutWhileTheThreadWasBusyAreNotTried) {
  queue.add(login("home", "right"));
  run_for(kNoTime);
  for (int i = 0; i < 1000; ++i) {
    queue.add(login("guesser", i == 500 ? "right" : std::to_string(i)));
  }
  now += LoginQueue::kLongestWait;
  EXPECT_EQ(run_for(kNoTime), (Counts{{LoginAttempt::Outcome::kTimedOut, 1000}}));
}

TEST_F(Logins, GuessingInParallelIsNoFaster) {
  queue.add(login("home", "right"));
  run_for(kNoTime);
  for (int i = 0; i < 1000; ++i) {
    queue.add(login("guesser", i == 500 ? "right" : std::to_string(i)));
  }
  EXPECT_EQ(run_for(kNoTime), Counts());
  EXPECT_FALSE(queue.admits_at_once(login("guesser", "right"), now));
  EXPECT_TRUE(queue.admits_at_once(login("home", "right"), now));
  // After 0.1, 0.3, 0.7, 1.5, 3.1, 6.1 and 9.1 seconds.
  EXPECT_EQ(run_for(std::chrono::seconds(10)),
            (Counts{{kRejected, 7}, {LoginAttempt::Outcome::kTimedOut, 993}}));
}

TEST_F(Logins, AFleetWithOneOldPasswordDoesNotLockOutItsNeighbours) {
  for (int i = 0; i < 1000; ++i) queue.add(login("nat", "old"));
  queue.add(login("nat", "right"));
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kAccepted, 1}, {kRejected, 1}}));
  EXPECT_EQ(run_for(LoginQueue::kLongestDelay), (Counts{{kRejected, 999}}));
  EXPECT_EQ(hashes, 2);
}

TEST_F(Logins, FailuresAreForgivenInTime) {
  for (int i = 0; i < 5; ++i) queue.add(login("home", std::to_string(i)));
  run_for(LoginQueue::kForgetFailuresAfter + std::chrono::seconds(10));
  queue.add(login("home", "typo"));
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
