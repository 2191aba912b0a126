#include "client/src/login/token_source.h"

#include "client/src/errors.h"
#include "client/src/validation.h"

namespace holler::detail {
namespace {

// A token that comes from a file or a command usually ends in a line break.
std::string without_blanks(std::string text) {
  constexpr const char* kBlanks = " \t\r\n";
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return text.erase(0, text.find_first_not_of(kBlanks));
}

void run(const std::function<std::string()>& get_token, TokenSource::Call& call) {
  try {
    call.token = without_blanks(get_token());
    check_token(call.token);
  } catch (...) {
    call.failure = Error(Error::kCallback,
                         "cannot get a token: " + std::string(current_callback_error().text()));
  }
}

}  // namespace

TokenSource::TokenSource(std::function<std::string()> get_token, std::shared_ptr<Waker> waker)
    : exists_(get_token != nullptr),
      waker_(std::move(waker)),
      get_token_(std::make_shared<Function>(std::move(get_token))) {}

// The thread is detached and shares what it needs, because the function may destroy the client.
std::shared_ptr<const TokenSource::Call> TokenSource::ask() {
  const std::scoped_lock lock(mutex_);
  if (latest_ && !latest_->is_done) return latest_;
  auto call = std::make_shared<Call>();
  std::thread thread([call, get_token = get_token_, waker = waker_]() mutable {
    run(*get_token, *call);
    get_token.reset();
    call->is_done = true;
    call->is_done.notify_all();
    waker->wake();
  });
  latest_thread_ = thread.get_id();
  thread.detach();
  return latest_ = call;
}

void TokenSource::close() {
  std::unique_lock lock(mutex_);
  const auto released = std::move(get_token_);
  const auto call = latest_thread_ == std::this_thread::get_id() ? nullptr : latest_;
  lock.unlock();
  if (call) call->is_done.wait(false);
}

}  // namespace holler::detail
