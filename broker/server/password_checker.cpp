#include "broker/server/password_checker.h"

#include <fmt/format.h>

#include <utility>

#include "broker/core/text/text.h"
#include "broker/server/client.h"

namespace holler::server {

PasswordChecker::PasswordChecker(std::size_t shards, std::function<void(std::size_t)> wake,
                                 std::function<void(std::string_view)> warn)
    : wake_(std::move(wake)), warn_(std::move(warn)), trays_(shards) {}

bool PasswordChecker::check(Login login) {
  login.digest = digest_login(login.user, login.hash, login.password);
  login.asked = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (queue_.admits_at_once(login, login.asked)) return true;
  queue_.add(std::move(login));
  has_news_ = true;
  added_.notify_one();
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  return false;
}

std::vector<Login> PasswordChecker::take_answers(std::size_t shard) {
  Tray& tray = trays_[shard];
  if (!tray.filled) return {};
  const std::scoped_lock lock(mutex_);
  tray.filled = false;
  return std::exchange(tray.answers, {});
}

void PasswordChecker::run(const std::stop_token& stop) {
  const auto now = std::chrono::steady_clock::now;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    has_news_ = false;
    std::optional<Login> login = queue_.next_to_hash(now());
    for (Login& answer : queue_.take_answered(now())) {
      const std::size_t shard = shard_of(answer.client);
      trays_[shard].answers.push_back(std::move(answer));
      if (!trays_[shard].filled.exchange(true)) wake_(shard);
    }
    if (!login) {
      added_.wait_until(lock, stop, std::min(queue_.next_due(), now() + LoginQueue::kForgiveAfter),
                        [this] { return has_news_; });
      continue;
    }
    lock.unlock();
    const bool right = verify_password(login->hash, login->password) && !login->is_decoy;
    // A name that is no user's may be a password in the wrong place.
    if (!right) {
      warn_(fmt::format("login failed from {} for {}", login->source,
                        login->is_decoy ? "an unknown user" : core::quote(login->user)));
    }
    lock.lock();
    queue_.report(std::move(*login), right, now());
  }
}

}  // namespace holler::server
