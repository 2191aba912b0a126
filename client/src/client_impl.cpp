#include "client/src/client_impl.h"
#include "client/src/errors.h"

namespace holler {
namespace {

// Closing the client must release what the handlers capture, so only CallbackQueue keeps them.
Options without_handlers(Options options) {
  options.on_event = nullptr;
  options.on_error = nullptr;
  return options;
}

}  // namespace

Client::Impl::Impl(std::vector<detail::Url> urls, Options options,
                   const std::shared_ptr<detail::Waker>& waker)
    : timeout(options.timeout),
      subscriptions(std::make_shared<detail::Subscriptions>(options, waker)),
      outbox(std::make_shared<detail::Outbox>(
          options, waker,
          [to = subscriptions](const Error& error) { to->callbacks().post(error); })),
      io_thread_(std::move(urls), without_handlers(std::move(options)), waker, *outbox,
                 *subscriptions) {
  io_thread_.start();
  callback_thread_ = std::thread([owner = subscriptions] { owner->callbacks().run(); });
}

Client::Impl::~Impl() {
  io_thread_.stop();
  if (callback_thread_.get_id() == std::this_thread::get_id()) callback_thread_.detach();
  if (callback_thread_.joinable()) callback_thread_.join();
}

bool Client::Impl::shut_down(detail::Deadline deadline) {
  outbox->wait_until_answered(deadline);
  const bool drained = subscriptions->drain(deadline);
  if (!drained) subscriptions->cancel_all();
  outbox->close(detail::closed_error());
  outbox->wait_until_answered(deadline);  // For what the last callbacks published.
  io_thread_.send_goodbye();
  io_thread_.stop();
  subscriptions->callbacks().wait_until_finished();
  return drained;
}

}  // namespace holler
