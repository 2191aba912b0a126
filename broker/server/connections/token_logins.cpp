#include "broker/server/connections/token_logins.h"

#include <algorithm>
#include <chrono>

#include "broker/core/buffer/shrink.h"

namespace holler::server {

TokenLogins::TokenLogins(net::Loop& loop, std::function<void(core::ClientId)> on_expired)
    : on_expired_(std::move(on_expired)), timer_(loop, [this] { expire_due(); }) {}

TokenLogin* TokenLogins::find(core::ClientId client) const {
  const auto found = logins_.find(client);
  return found == logins_.end() ? nullptr : found->second.get();
}

std::unique_ptr<TokenLogin> TokenLogins::exchange(core::ClientId client,
                                                  std::unique_ptr<TokenLogin> login) {
  std::unique_ptr<TokenLogin> before;
  if (auto entry = logins_.extract(client)) {
    before = std::move(entry.mapped());
    expiries_.erase({before->token.expires, client});
    core::shrink_if_sparse(logins_);
  }
  if (login) {
    const auto added = expiries_.emplace(login->token.expires, client).first;
    logins_.emplace(client, std::move(login));
    if (added == expiries_.begin()) start_timer();
  }
  return before;
}

void TokenLogins::expire_due() {
  const auth::WallTime now = std::chrono::system_clock::now();
  while (!expiries_.empty() && expiries_.begin()->first <= now) {
    on_expired_(expiries_.extract(expiries_.begin()).value().second);
  }
  if (!expiries_.empty()) start_timer();
}

// It looks at least once a second, because the wall clock may be set, or the machine may sleep.
void TokenLogins::start_timer() {
  const auto left = std::chrono::ceil<core::Duration>(expiries_.begin()->first -
                                                      std::chrono::system_clock::now());
  timer_.start(std::clamp<core::Duration>(left, {}, std::chrono::seconds(1)));
}

}  // namespace holler::server
