#include "broker/auth/password_checker.h"

#include <fmt/format.h>

#include <utility>

#include "broker/core/text/text.h"

namespace holler::auth {

PasswordChecker::PasswordChecker(std::size_t shards, std::function<void(std::size_t)> wake,
                                 std::function<void(std::string_view)> warn)
    : wake_(std::move(wake)), warn_(std::move(warn)), results_(shards) {}

bool PasswordChecker::check(LoginAttempt login) {
  login.digest = digest_login(login.user, login.hash, login.password);
  login.started = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (queue_.admits_at_once(login, login.started)) return true;
  queue_.add(std::move(login));
  has_new_attempts_ = true;
  attempt_added_.notify_one();
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  return false;
}

std::vector<LoginAttempt> PasswordChecker::take_results(std::size_t shard) {
  Results& results = results_[shard];
  if (!results.has_any) return {};
  const std::scoped_lock lock(mutex_);
  results.has_any = false;
  return std::exchange(results.attempts, {});
}

void PasswordChecker::run(const std::stop_token& stop) {
  const auto now = std::chrono::steady_clock::now;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    has_new_attempts_ = false;
    std::optional<LoginAttempt> login = queue_.next_to_hash(now());
    for (LoginAttempt& attempt : queue_.take_finished(now())) {
      const std::size_t shard = attempt.shard;
      results_[shard].attempts.push_back(std::move(attempt));
      if (!results_[shard].has_any.exchange(true)) wake_(shard);
    }
    if (!login) {
      attempt_added_.wait_until(
          lock, stop, std::min(queue_.next_due(), now() + LoginQueue::kForgetFailuresAfter),
          [this] { return has_new_attempts_; });
      continue;
    }
    lock.unlock();
    const bool is_correct = verify_password(login->hash, login->password) && !login->is_decoy;
    // An unknown name is not logged, as it may be a password typed in the wrong field.
    if (!is_correct) {
      warn_(fmt::format("login failed from {} for {}", login->source,
                        login->is_decoy ? "an unknown user" : core::quote(login->user)));
    }
    lock.lock();
    queue_.report(std::move(*login), is_correct, now());
  }
}

}  // namespace holler::auth
