#include "broker/auth/login_queue.h"

#include <algorithm>
#include <utility>

namespace holler::auth {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{100};
constexpr std::size_t kMaxWrongGuessesKept = 16;

}  // namespace

bool LoginQueue::was_accepted_before(const LoginAttempt& login) const {
  const auto found = accepted_.find(login.user);
  // A decoy's hash may be the one that this user had before a reload removed the user.
  return !login.is_decoy && found != accepted_.end() && found->second == login.digest;
}

bool LoginQueue::admits_at_once(const LoginAttempt& login, Time now) const {
  if (!was_accepted_before(login)) return false;
  const auto found = sources_.find(login.source);
  if (found == sources_.end()) return true;
  const Source& source = found->second;
  return source.waiting.empty() && !source.is_hashing && now >= source.not_before;
}

void LoginQueue::add(LoginAttempt login) {
  sources_[login.source].waiting.push_back(std::move(login));
}

void LoginQueue::finish_without_hashing(Source& source, Time now) {
  for (; !source.waiting.empty(); source.waiting.pop_front()) {
    LoginAttempt& login = source.waiting.front();
    // Checked first, so that logins that timed out during the last hash are not hashed.
    if (now >= login.started + kLongestWait) {
      finish(std::move(login), LoginAttempt::Outcome::kTimedOut, now);
    } else if (now >= source.not_before && was_accepted_before(login)) {
      finish(std::move(login), LoginAttempt::Outcome::kAccepted, now);
    } else if (std::ranges::count(source.wrong_guesses, login.digest) > 0) {
      refuse(source, std::move(login), now);
    } else {
      break;
    }
  }
}

std::optional<LoginAttempt> LoginQueue::next_to_hash(Time now) {
  std::erase_if(sources_, [&](const auto& entry) {
    const Source& source = entry.second;
    return source.waiting.empty() &&
           (source.failures == 0 || now >= source.last_failure + kForgetFailuresAfter);
  });
  // For fairness, the source that has been allowed to try for longest goes first.
  Source* chosen = nullptr;
  for (auto& [address, source] : sources_) {
    finish_without_hashing(source, now);
    if (source.waiting.empty() || now < source.not_before) continue;
    if (chosen == nullptr || source.not_before < chosen->not_before) chosen = &source;
  }
  if (chosen == nullptr) return std::nullopt;
  chosen->is_hashing = true;
  LoginAttempt login = std::move(chosen->waiting.front());
  chosen->waiting.pop_front();
  return login;
}

void LoginQueue::report(LoginAttempt login, bool is_correct, Time now) {
  Source& source = sources_.at(login.source);
  source.is_hashing = false;
  if (is_correct) {
    accepted_[login.user] = login.digest;
    source.not_before = now;
    finish(std::move(login), LoginAttempt::Outcome::kAccepted, now);
    return;
  }
  if (source.wrong_guesses.size() == kMaxWrongGuessesKept) source.wrong_guesses.pop_front();
  source.wrong_guesses.push_back(login.digest);
  source.not_before = refuse(source, std::move(login), now);
}

LoginQueue::Time LoginQueue::refuse(Source& source, LoginAttempt login, Time now) {
  if (now >= source.last_failure + kForgetFailuresAfter) source.failures = 0;
  const Time when = now + std::min<std::chrono::milliseconds>(kFirstDelay * (1 << source.failures),
                                                              kLongestDelay);
  source.failures = std::min(source.failures + 1, 10U);
  source.last_failure = now;
  finish(std::move(login), LoginAttempt::Outcome::kRejected, when);
  return when;
}

void LoginQueue::finish(LoginAttempt login, LoginAttempt::Outcome outcome, Time when) {
  login.outcome = outcome;
  finished_.emplace(when, std::move(login));
}

std::vector<LoginAttempt> LoginQueue::take_finished(Time now) {
  std::vector<LoginAttempt> finished;
  while (!finished_.empty() && finished_.begin()->first <= now) {
    finished.push_back(std::move(finished_.extract(finished_.begin()).mapped()));
  }
  return finished;
}

LoginQueue::Time LoginQueue::next_due() const {
  Time due = finished_.empty() ? Time::max() : finished_.begin()->first;
  for (const auto& [address, source] : sources_) {
    if (source.waiting.empty()) continue;
    due = std::min({due, source.not_before, source.waiting.front().started + kLongestWait});
  }
  return due;
}

}  // namespace holler::auth
