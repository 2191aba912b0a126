#include "client/src/engine.h"

namespace holler {
namespace {

// What they hold is released when the client closes, so no copy may stay behind.
Options without_handlers(Options options) {
  options.on_event = nullptr;
  options.on_error = nullptr;
  return options;
}

}  // namespace

Client::Engine::Engine(std::vector<detail::Url> urls, Options options,
                       const std::shared_ptr<detail::Doorbell>& doorbell)
    : timeout(options.timeout),
      subscriptions(std::make_shared<detail::Subscriptions>(options, doorbell)),
      outbox(std::make_shared<detail::Outbox>(
          options, doorbell, [to = subscriptions](const Error& error) { to->report(error); })),
      link_(std::move(urls), without_handlers(std::move(options)), doorbell, *outbox,
            *subscriptions) {}

Client::Engine::~Engine() {
  stop_link();
  if (callback_thread_.get_id() == std::this_thread::get_id()) callback_thread_.detach();
  if (callback_thread_.joinable()) callback_thread_.join();
}

void Client::Engine::start() {
  io_thread_ = std::thread([this] { link_.run(); });
  link_.await_first_connection();
  callback_thread_ = std::thread([shared = subscriptions] { shared->run_callbacks(); });
}

bool Client::Engine::shut_down(detail::Deadline deadline) {
  outbox->wait_until_settled(deadline);
  const bool drained = subscriptions->drain(deadline);
  if (!drained) subscriptions->abandon();
  outbox->refuse_more(detail::closed_error());
  outbox->wait_until_settled(deadline);
  link_.say_goodbye();
  stop_link();
  subscriptions->await_last_callback();
  return drained;
}

void Client::Engine::stop_link() {
  link_.stop();
  const std::scoped_lock lock(joining_);
  if (io_thread_.joinable()) io_thread_.join();
}

}  // namespace holler
