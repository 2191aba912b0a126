#include "broker/auth/login_queue.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::auth {
namespace {

constexpr std::chrono::milliseconds kFirstDelay{100};
constexpr std::size_t kMaxWrongGuessesKept = 16;
constexpr std::size_t kMaxGuessedUsers = 3;

}  // namespace

bool LoginQueue::Source::must_wait_as(const std::string& user) const {
  return guessed_users.size() > kMaxGuessedUsers || guessed_users.contains(user);
}

bool LoginQueue::was_accepted_before(const LoginAttempt& login) const {
  const auto found = accepted_.find(login.user);
  // A decoy's hash may be the one that this user had before a reload removed the user.
  return !login.is_decoy && found != accepted_.end() && found->second.digest == login.digest;
}

// It is hashed all the same, or the time would show that the user exists.
bool LoginQueue::is_known_wrong(const LoginAttempt& login) const {
  const auto found = accepted_.find(login.user);
  return found != accepted_.end() && found->second.hash == login.hash &&
         found->second.digest != login.digest;
}

bool LoginQueue::add(LoginAttempt login, Time now) {
  const auto known = sources_.find(login.source);
  if (known != sources_.end() && known->second.is_idle(now)) known->second.guessed_users.clear();
  const bool may_skip_queue = known == sources_.end() || !known->second.must_wait_as(login.user);
  if (may_skip_queue && was_accepted_before(login)) return true;
  Source& source = sources_[login.source];
  if (std::ranges::count(source.wrong_guesses, login.digest) > 0) {
    finished_.emplace(count_failure(source, now), std::move(login));
    return false;
  }
  const bool is_exposed = may_skip_queue && is_known_wrong(login);
  if (is_exposed) source.guessed_users.insert(login.user);
  const auto added = source.waiting.insert(source.waiting.end(), {std::move(login)});
  added->is_exposed = is_exposed;
  waiting_by_client_[added->client] = added;
  return false;
}

LoginAttempt LoginQueue::take(Source& source, Attempts::iterator login) {
  waiting_by_client_.erase(login->client);
  Attempts& list = login->is_set_back ? source.hung_up : source.waiting;
  LoginAttempt taken = std::move(static_cast<LoginAttempt&>(*login));
  list.erase(login);
  return taken;
}

// Neither here nor in cancel() may leaving spare a guess that has been tested its delay.
void LoginQueue::note_hang_up(core::ClientId client) {
  const auto found = waiting_by_client_.find(client);
  if (found == waiting_by_client_.end()) return;
  const Attempts::iterator login = found->second;
  if (login->is_exposed || std::exchange(login->is_set_back, true)) return;
  Source& source = sources_.at(login->source);
  source.hung_up.splice(source.hung_up.end(), source.waiting, login);
}

std::optional<LoginAttempt> LoginQueue::cancel(core::ClientId client, Time now) {
  const auto found = waiting_by_client_.find(client);
  if (found == waiting_by_client_.end()) return std::nullopt;
  Source& source = sources_.at(found->second->source);
  const bool is_exposed = found->second->is_exposed;
  LoginAttempt login = take(source, found->second);
  if (!is_exposed) return std::nullopt;
  source.not_before = std::max(source.not_before, now) + (count_failure(source, now) - now);
  return login;
}

void LoginQueue::finish_without_hashing(Source& source, Time now) {
  const bool is_its_turn = now >= source.not_before && source.hashing.empty();
  while (!source.waiting.empty() || (is_its_turn && !source.hung_up.empty())) {
    if (source.waiting.empty()) {
      source.hung_up.front().is_set_back = false;
      source.waiting.splice(source.waiting.end(), source.hung_up, source.hung_up.begin());
    }
    const auto first = source.waiting.begin();
    if (is_its_turn && was_accepted_before(*first)) {
      accept(take(source, first), now);
    } else if (std::ranges::count(source.wrong_guesses, first->digest) > 0) {
      finished_.emplace(count_failure(source, now), take(source, first));
    } else {
      first->is_exposed |= is_its_turn && is_known_wrong(*first);
      break;
    }
  }
}

bool LoginQueue::may_hash(const Source& source, Time now) {
  if (source.waiting.empty() || now < source.not_before) return false;
  return source.hashing.empty() ||
         (!source.was_last_wrong && !source.must_wait_as(source.waiting.front().user) &&
          !source.hashing.contains(source.waiting.front().digest));
}

std::optional<LoginAttempt> LoginQueue::next_to_hash(Time now) {
  std::erase_if(sources_, [&](const auto& entry) {
    const Source& source = entry.second;
    return source.is_idle(now) &&
           (source.failures == 0 || now >= source.last_failure + kForgetFailuresAfter);
  });
  // For fairness, the source that has been allowed to try for longest goes first.
  Source* chosen = nullptr;
  for (auto& [address, source] : sources_) {
    finish_without_hashing(source, now);
    if (!may_hash(source, now)) continue;
    if (chosen == nullptr || source.not_before < chosen->not_before) chosen = &source;
  }
  if (chosen == nullptr) return std::nullopt;
  chosen->not_before = now;
  chosen->hashing.insert(chosen->waiting.front().digest);
  return take(*chosen, chosen->waiting.begin());
}

void LoginQueue::report(LoginAttempt login, bool is_correct, Time now) {
  Source& source = sources_.at(login.source);
  source.hashing.erase(source.hashing.find(login.digest));
  source.was_last_wrong = !is_correct;
  if (is_correct) {
    accepted_[login.user] = {login.hash, login.digest};
    admit_same_logins(login, now);
    accept(std::move(login), now);
    return;
  }
  if (source.wrong_guesses.size() == kMaxWrongGuessesKept) source.wrong_guesses.pop_front();
  source.wrong_guesses.push_back(login.digest);
  const Time when = count_failure(source, now);
  source.not_before = std::max(source.not_before, when);
  finished_.emplace(when, std::move(login));
}

// They need no hash now. But a source that has queued guesses at this user must not have them all
// tested at once.
void LoginQueue::admit_same_logins(const LoginAttempt& accepted, Time now) {
  for (auto& [address, source] : sources_) {
    for (auto next = source.waiting.begin(); next != source.waiting.end();) {
      const auto login = next++;
      if (login->user != accepted.user) continue;
      if (source.must_wait_as(login->user)) break;
      if (was_accepted_before(*login)) {
        accept(take(source, login), now);
      } else if (is_known_wrong(*login)) {
        login->is_exposed = true;
        source.guessed_users.insert(login->user);
      }
    }
  }
}

LoginQueue::Time LoginQueue::count_failure(Source& source, Time now) {
  if (now >= source.last_failure + kForgetFailuresAfter) source.failures = 0;
  const Time when = now + std::min<std::chrono::milliseconds>(kFirstDelay * (1 << source.failures),
                                                              kLongestDelay);
  source.failures = std::min(source.failures + 1, 10U);
  source.last_failure = now;
  return when;
}

void LoginQueue::accept(LoginAttempt login, Time now) {
  login.is_accepted = true;
  finished_.emplace(now, std::move(login));
}

std::vector<LoginAttempt> LoginQueue::take_finished(Time now) {
  std::vector<LoginAttempt> finished;
  while (!finished_.empty() && finished_.begin()->first <= now) {
    finished.push_back(std::move(finished_.extract(finished_.begin()).mapped()));
  }
  return finished;
}

LoginQueue::Time LoginQueue::next_due(Time now) const {
  Time due = finished_.empty() ? Time::max() : finished_.begin()->first;
  for (const auto& [address, source] : sources_) {
    if (source.has_waiting() && source.not_before > now) due = std::min(due, source.not_before);
  }
  return due;
}

}  // namespace holler::auth
