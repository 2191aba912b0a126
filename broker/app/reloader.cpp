#include "broker/app/reloader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <stdexcept>
#include <utility>

#include "broker/app/preflight.h"

namespace holler::app {
namespace {

constexpr core::Duration kLoadPollInterval{5};

void mask_hangup(int how) {
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  ::pthread_sigmask(how, &hangup, nullptr);
}

// An editor may have emptied the file, or written only a part of it so far.
void refuse_to_drop_access_control(const auth::Access& in_force, const auth::Access& wanted) {
  if (wanted.has_logins()) return;
  const bool loses_users = in_force.has_logins();
  if (!loses_users && (wanted.anonymous || !in_force.anonymous)) return;
  const std::string_view logins = in_force.users.empty() ? "[tokens]" : "[[users]]";
  throw std::runtime_error(
      fmt::format("the file has no {} any more; if that is meant, restart the broker",
                  loses_users ? logins : "[anonymous] table"));
}

}  // namespace

void Reloader::defer_signal() {
  std::signal(SIGHUP, SIG_IGN);  // libevent restores this while the broker stops.
  mask_hangup(SIG_BLOCK);
}

Reloader::Reloader(Setup setup, server::Broker& broker, Declarer& declarer, Log& log)
    : setup_(std::move(setup)),
      broker_(broker),
      declarer_(declarer),
      log_(log),
      poll_timer_(broker.main_loop(), [this] { finish_if_loaded(); }),
      on_hangup_(broker.main_loop(), SIGHUP, [this] { start(); }),
      current_access_(setup_.running.settings.access) {
  mask_hangup(SIG_UNBLOCK);
}

void Reloader::start() {
  // The reading that is under way may have missed the latest edit.
  requested_again_ = loading_.valid();
  if (requested_again_) return;
  // std::async defers this to the loop only if it cannot start a thread.
  loading_ = std::async([this] { return load(); });
  poll_timer_.start(kLoadPollInterval);
}

Options Reloader::load() const {
  Options wanted = load_options(setup_.sources);
  refuse_to_drop_access_control(current_access_, wanted.settings.access);
  // Check the new users against the addresses and ports in use, not those in the file.
  Options in_force = setup_.running;
  in_force.settings.access = wanted.settings.access;
  in_force.allow_anonymous = wanted.allow_anonymous;
  in_force.allow_plaintext_logins = wanted.allow_plaintext_logins;
  for (std::string& warning : check_exposure(in_force, setup_.addresses)) {
    wanted.warnings.push_back(std::move(warning));
  }
  if (const auto keys = changes_that_need_restart(setup_.running, wanted); !keys.empty()) {
    wanted.warnings.push_back(
        fmt::format("these changes need a restart: {}", fmt::join(keys, ", ")));
  }
  // The last step that can fail, and the first that changes anything.
  if (setup_.tls != nullptr && !wanted.tls.certificate.empty()) {
    const net::Identity identity = setup_.tls->reload(net::server_tls_config(wanted.tls));
    wanted.warnings.insert(wanted.warnings.end(), identity.warnings.begin(),
                           identity.warnings.end());
  }
  return wanted;
}

void Reloader::finish_if_loaded() {
  if (loading_.wait_for(core::Duration(0)) == std::future_status::timeout) {
    poll_timer_.start(kLoadPollInterval);
    return;
  }
  try {
    const Options wanted = loading_.get();
    current_access_ = wanted.settings.access;
    broker_.set_access(current_access_);
    for (const std::string& warning : wanted.warnings) log_.warn(warning);
    declarer_.declare(wanted.declared, [this, users = describe(current_access_)] {
      log_.info("reloaded: " + users);
    });
  } catch (const std::exception& error) {
    log_.error(fmt::format("reload failed, and the old settings stay in force: {}", error.what()));
  }
  if (requested_again_) start();
}

std::string describe(const auth::Access& access) {
  const std::size_t count = access.users.size();
  if (!access.has_logins() && !access.anonymous) return "no users, so everyone may do everything";
  return fmt::format("{} user{}{}{}", count, count == 1 ? "" : "s",
                     access.takes_tokens() ? ", and tokens" : "",
                     access.anonymous ? ", and rights for anonymous clients" : "");
}

}  // namespace holler::app
