// Runs all callbacks and a coroutine on one Boost.Asio thread. Usage: example_asio [URLS]

#include <holler/client.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <coroutine>
#include <iostream>

namespace {

// The least that a coroutine needs. Any task type that passes awaitables through will do.
struct Task {
  struct promise_type {
    // NOLINTBEGIN(readability-convert-member-functions-to-static): they are called on an object.
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
    // NOLINTEND(readability-convert-member-functions-to-static)
  };
};

Task ask_for_quote(holler::Client& client, boost::asio::io_context& context) {
  try {
    const auto service = client.subscribe_async("quote", [&](const holler::Message& request) {
      client.reply(request, std::string(request.payload()) + " costs 12");
    });
    co_await service.ready();
    const holler::Message quote = co_await client.request("quote", "a pizza");
    co_await client.publish_confirmed("quotes.given", quote.payload());
    std::cout << quote.payload() << '\n';
  } catch (const holler::Error& error) {
    std::cerr << error.what() << '\n';
  }
  context.stop();
}

}  // namespace

int main(int argc, char** argv) try {
  boost::asio::io_context context;
  holler::Options options;
  options.executor = [&](std::function<void()> run) { boost::asio::post(context, std::move(run)); };
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl, options);

  const auto keep_running = boost::asio::make_work_guard(context);
  boost::asio::post(context, [&] { ask_for_quote(client, context); });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
