#include "broker/server/login_queue.h"

#include <gmock/gmock.h>

namespace holler::server {
namespace {

class Logins : public testing::Test {
 protected:
  using Counts = std::map<Login::Outcome, int>;

  Login login(const std::string& source, const std::string& password) const {
    return {.source = source,
            .user = "ann",
            .password = password,
            .digest = digest_login("ann", "hash", password),
            .asked = now};
  }

  // Lets that much time pass, with hashes that take none.
  Counts run_for(std::chrono::milliseconds time) {
    Counts outcomes;
    for (const auto end = now + time;; now = std::max(now, queue.next_due())) {
      while (std::optional<Login> next = queue.next_to_hash(now)) {
        ++hashes;
        queue.report(*next, next->password == "right", now);
      }
      for (const Login& answer : queue.take_answered(now)) ++outcomes[answer.outcome];
      if (queue.next_due() > end) {
        now = end;
        return outcomes;
      }
    }
  }

  static constexpr auto kRight = Login::Outcome::kRight;
  static constexpr auto kWrong = Login::Outcome::kWrong;
  static constexpr std::chrono::milliseconds kNoTime{0};

  LoginQueue queue;
  LoginQueue::Time now{std::chrono::hours(1)};
  int hashes = 0;
};

TEST_F(Logins, ACrowdWithOnePasswordCostsOneHash) {
  for (int i = 0; i < 10'000; ++i) queue.add(login(std::to_string(i % 7), "right"));
  EXPECT_EQ(run_for(kNoTime), (Counts{{kRight, 10'000}}));
  EXPECT_EQ(hashes, 1);
  EXPECT_TRUE(queue.admits_at_once(login("elsewhere", "right"), now));
  EXPECT_FALSE(queue.admits_at_once(login("elsewhere", "wrong"), now));
}

TEST_F(Logins, AUserThatIsGoneIsNotRemembered) {
  Login attempt = login("home", "right");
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
  EXPECT_EQ(run_for(kNoTime), (Counts{{Login::Outcome::kGaveUp, 1000}}));
}

TEST_F(Logins, GuessingInParallelIsNoFaster) {
  queue.add(login("home", "right"));
  run_for(kNoTime);
  for (int i = 0; i < 1000; ++i)
    queue.add(login("guesser", i == 500 ? "right" : std::to_string(i)));
  EXPECT_EQ(run_for(kNoTime), Counts());
  EXPECT_FALSE(queue.admits_at_once(login("guesser", "right"), now));
  EXPECT_TRUE(queue.admits_at_once(login("home", "right"), now));
  // After 0.1, 0.3, 0.7, 1.5, 3.1, 6.1 and 9.1 seconds.
  EXPECT_EQ(run_for(std::chrono::seconds(10)),
            (Counts{{kWrong, 7}, {Login::Outcome::kGaveUp, 993}}));
}

TEST_F(Logins, AFleetWithOneOldPasswordDoesNotLockOutItsNeighbours) {
  for (int i = 0; i < 1000; ++i) queue.add(login("nat", "old"));
  queue.add(login("nat", "right"));
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kRight, 1}, {kWrong, 1}}));
  EXPECT_EQ(run_for(LoginQueue::kLongestDelay), (Counts{{kWrong, 999}}));
  EXPECT_EQ(hashes, 2);
}

TEST_F(Logins, FailuresAreForgivenInTime) {
  for (int i = 0; i < 5; ++i) queue.add(login("home", std::to_string(i)));
  run_for(LoginQueue::kForgiveAfter + std::chrono::seconds(10));
  queue.add(login("home", "typo"));
  EXPECT_EQ(run_for(std::chrono::milliseconds(100)), (Counts{{kWrong, 1}}));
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
}  // namespace holler::server
