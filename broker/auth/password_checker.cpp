#include "broker/auth/password_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"

namespace holler::auth {

PasswordChecker::PasswordChecker(Setup setup) : setup_(std::move(setup)), results_(setup_.shards) {}

PasswordChecker::~PasswordChecker() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  has_changed_.notify_all();
}

bool PasswordChecker::check(LoginAttempt login) {
  login.digest = digest_login(login.user, login.hash, login.password);
  const std::scoped_lock lock(mutex_);
  if (queue_.add(std::move(login), std::chrono::steady_clock::now())) return true;
  request_thread();
  return false;
}

void PasswordChecker::note_hang_up(core::ClientId client) {
  const std::scoped_lock lock(mutex_);
  queue_.note_hang_up(client);
  has_changed_.notify_one();
}

void PasswordChecker::cancel(core::ClientId client) {
  const std::scoped_lock lock(mutex_);
  const auto guess = queue_.cancel(client, std::chrono::steady_clock::now());
  if (guess) log_failure(*guess);
  has_changed_.notify_one();
}

void PasswordChecker::request_thread() {
  if (hashing_count_ == threads_.size() && threads_.size() < setup_.max_threads && !is_stopping_) {
    threads_.emplace_back([this] { run(); });
  }
  has_changed_.notify_one();
}

std::vector<LoginAttempt> PasswordChecker::take_results(std::size_t shard) {
  Results& results = results_[shard];
  if (!results.has_any) return {};
  const std::scoped_lock lock(mutex_);
  results.has_any = false;
  return std::exchange(results.attempts, {});
}

void PasswordChecker::run() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    const auto now = std::chrono::steady_clock::now();
    const bool has_memory = hashing_count_ == 0 || setup_.can_borrow_memory(kPasswordHashMemory);
    std::optional<LoginAttempt> login = has_memory ? queue_.next_to_hash(now) : std::nullopt;
    for (LoginAttempt& attempt : queue_.take_finished(now)) {
      const std::size_t shard = attempt.shard;
      results_[shard].attempts.push_back(std::move(attempt));
      if (!results_[shard].has_any.exchange(true)) setup_.wake(shard);
    }
    if (login) {
      hash(std::move(*login), lock);
    } else {
      has_changed_.wait_until(
          lock, std::min(queue_.next_due(now), now + LoginQueue::kForgetFailuresAfter));
    }
  }
}

void PasswordChecker::hash(LoginAttempt login, std::unique_lock<std::mutex>& lock) {
  set_hashing_count(hashing_count_ + 1);
  request_thread();  // For the next login, if there is one.
  lock.unlock();
  const bool is_correct = verify_password(login.hash, login.password) && !login.is_decoy;
  if (!is_correct) log_failure(login);
  lock.lock();
  set_hashing_count(hashing_count_ - 1);
  queue_.report(std::move(login), is_correct, std::chrono::steady_clock::now());
}

void PasswordChecker::set_hashing_count(std::size_t count) {
  hashing_count_ = count;
  setup_.set_borrowed_memory((std::max<std::size_t>(count, 1) - 1) * kPasswordHashMemory);
}

// An unknown name is not logged, as it may be a password typed in the wrong field.
void PasswordChecker::log_failure(const LoginAttempt& login) const {
  setup_.warn(fmt::format("login failed from {} for {}", login.source,
                          login.is_decoy ? "an unknown user" : core::quote(login.user)));
}

}  // namespace holler::auth
