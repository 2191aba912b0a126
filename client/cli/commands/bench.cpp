#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <list>
#include <random>
#include <thread>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Counts what arrives on a connection of its own.
class CountingSubscriber {
 public:
  CountingSubscriber(const Context& context, const std::string& topic)
      : client_(context.connect()),
        subscription_(client_.subscribe(topic, [this](const Message&) { ++received_; })) {}

  std::uint64_t received() const {
    if (client_.is_connected()) return received_;
    throw Error(Error::kDisconnected,
                "a subscriber lost its connection; the broker's log says why");
  }

 private:
  std::atomic<std::uint64_t> received_ = 0;
  Client client_;
  Subscription subscription_;
};

// A line on standard error that is redrawn periodically, if that is a terminal.
class Progress {
 public:
  explicit Progress(std::uint64_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { draw(""); }

  Seconds elapsed() const { return Clock::now() - started_; }

  void show(std::uint64_t done) {
    if (elapsed() < next_draw_) return;
    next_draw_ = elapsed() + kPollInterval;
    draw(fmt::format("{} of {} messages, {:.0f}/s", done, total_,
                     static_cast<double>(done) / elapsed().count()));
  }

 private:
  void draw(const std::string& line) const {
    if (visible_) std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  }

  std::uint64_t total_;
  bool visible_ = is_ansi_terminal(STDERR_FILENO);
  Clock::time_point started_ = Clock::now();
  Seconds next_draw_{};
};

class Bench final : public Command {
  void declare(Arguments& arguments) override {
    arguments.count("-n,--count", count_, "Messages to publish (5000000)");
    arguments.size("--size", size_, "Bytes in each (128)");
    arguments.count("--subscribers", subscribers_, "Connections that receive them all (1)");
  }

  void run(const Context& context) override {
    Client publisher = context.connect();
    if (const std::size_t limit = publisher.broker().max_payload; size_ > limit) {
      throw UsageError(fmt::format("--size is over the broker's limit of {} bytes", limit));
    }
    std::list<CountingSubscriber> subscribers;
    while (subscribers.size() < subscribers_) subscribers.emplace_back(context, topic_);
    catch_interrupts();
    const double seconds = time_delivery(publisher, subscribers).count();
    die_if_interrupted();
    const double rate = static_cast<double>(count_) / seconds;
    context.output.write_line(fmt::format(
        "{} messages of {} bytes to {} subscriber{} in {:.2f} s: {:.0f} messages/s, {:.1f} MiB/s",
        count_, size_, subscribers_, subscribers_ == 1 ? "" : "s", seconds, rate,
        rate * static_cast<double>(size_) / (1024 * 1024)));
  }

  // From the first publish until every subscriber has the last.
  Seconds time_delivery(Client& publisher, const std::list<CountingSubscriber>& subscribers) const {
    constexpr std::uint64_t kPublishesPerUpdate = 256;
    const auto delivered = [&] {
      std::uint64_t least = count_;
      for (const CountingSubscriber& subscriber : subscribers) {
        least = std::min(least, subscriber.received());
      }
      return least;
    };
    const std::string payload(size_, 'x');
    Progress progress(count_);
    for (std::uint64_t sent = 0; sent < count_ && !interrupted(); ++sent) {
      publisher.publish(topic_, payload);
      if (sent % kPublishesPerUpdate == 0) progress.show(delivered());
    }
    publisher.flush();
    while (delivered() < count_ && !interrupted()) {
      progress.show(delivered());
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return progress.elapsed();
  }

  std::string topic_ = fmt::format("bench.{:08x}", std::random_device()());
  std::uint64_t count_ = 5'000'000;
  std::uint64_t size_ = 128;
  std::uint64_t subscribers_ = 1;
};

}  // namespace

void add_bench(Arguments& holler) {
  holler
      .subcommand({"bench"}, "Measure how fast messages pass through the broker",
                  std::make_unique<Bench>())
      .example("Send larger messages to two subscribers",
               "holler bench --count 20000 --size 1KiB --subscribers 2");
}

}  // namespace holler::cli
