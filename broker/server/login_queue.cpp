#include "broker/server/login_queue.h"

#include <algorithm>
#include <utility>

namespace holler::server {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{100};
constexpr std::size_t kWrongRemembered = 16;

}  // namespace

bool LoginQueue::is_known(const Login& login) const {
  const auto found = right_.find(login.user);
  // A decoy may borrow the very hash that this user had before a reload.
  return !login.is_decoy && found != right_.end() && found->second == login.digest;
}

bool LoginQueue::admits_at_once(const Login& login, Time now) const {
  if (!is_known(login)) return false;
  const auto found = sources_.find(login.source);
  if (found == sources_.end()) return true;
  const Source& source = found->second;
  return source.waiting.empty() && !source.hashing && now >= source.not_before;
}

void LoginQueue::add(Login login) { sources_[login.source].waiting.push_back(std::move(login)); }

void LoginQueue::settle_without_hashing(Source& source, Time now) {
  for (; !source.waiting.empty(); source.waiting.pop_front()) {
    Login& login = source.waiting.front();
    // First, or all the guesses that ran out during one hash would be tried for nothing.
    if (now >= login.asked + kLongestWait) {
      answer(std::move(login), Login::Outcome::kGaveUp, now);
    } else if (now >= source.not_before && is_known(login)) {
      answer(std::move(login), Login::Outcome::kRight, now);
    } else if (std::ranges::count(source.wrong, login.digest) > 0) {
      refuse(source, std::move(login), now);
    } else {
      break;
    }
  }
}

std::optional<Login> LoginQueue::next_to_hash(Time now) {
  std::erase_if(sources_, [&](const auto& entry) {
    const Source& source = entry.second;
    return source.waiting.empty() &&
           (source.failures == 0 || now >= source.last_failure + kForgiveAfter);
  });
  // Sources take turns: the one that has been free to try for longest goes first.
  Source* chosen = nullptr;
  for (auto& [address, source] : sources_) {
    settle_without_hashing(source, now);
    if (source.waiting.empty() || now < source.not_before) continue;
    if (chosen == nullptr || source.not_before < chosen->not_before) chosen = &source;
  }
  if (chosen == nullptr) return std::nullopt;
  chosen->hashing = true;
  Login login = std::move(chosen->waiting.front());
  chosen->waiting.pop_front();
  return login;
}

void LoginQueue::report(Login login, bool right, Time now) {
  Source& source = sources_.at(login.source);
  source.hashing = false;
  if (right) {
    right_[login.user] = login.digest;
    source.not_before = now;
    answer(std::move(login), Login::Outcome::kRight, now);
    return;
  }
  if (source.wrong.size() == kWrongRemembered) source.wrong.pop_front();
  source.wrong.push_back(login.digest);
  source.not_before = refuse(source, std::move(login), now);
}

LoginQueue::Time LoginQueue::refuse(Source& source, Login login, Time now) {
  if (now >= source.last_failure + kForgiveAfter) source.failures = 0;
  const Time when = now + std::min<std::chrono::milliseconds>(kFirstDelay * (1 << source.failures),
                                                              kLongestDelay);
  source.failures = std::min(source.failures + 1, 10U);
  source.last_failure = now;
  answer(std::move(login), Login::Outcome::kWrong, when);
  return when;
}

void LoginQueue::answer(Login login, Login::Outcome outcome, Time when) {
  login.outcome = outcome;
  answers_.emplace(when, std::move(login));
}

std::vector<Login> LoginQueue::take_answered(Time now) {
  std::vector<Login> answered;
  while (!answers_.empty() && answers_.begin()->first <= now) {
    answered.push_back(std::move(answers_.extract(answers_.begin()).mapped()));
  }
  return answered;
}

LoginQueue::Time LoginQueue::next_due() const {
  Time due = answers_.empty() ? Time::max() : answers_.begin()->first;
  for (const auto& [address, source] : sources_) {
    if (source.waiting.empty()) continue;
    due = std::min({due, source.not_before, source.waiting.front().asked + kLongestWait});
  }
  return due;
}

}  // namespace holler::server
