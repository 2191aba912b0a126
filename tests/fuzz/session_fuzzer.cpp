// Reads its input as a script for a few connections of any protocol to one real broker. Most steps
// send a well-formed command, so that scripts get as far as jobs and transactions. Others damage
// one, send any bytes, cut the stream, or hang up.

#include <csignal>
#include <optional>
#include <random>

#include "proto/protobuf_log.h"
#include "tests/fuzz/session/amqp_driver.h"
#include "tests/fuzz/session/frame_driver.h"
#include "tests/fuzz/session/http_driver.h"
#include "tests/fuzz/session/line_driver.h"
#include "tests/fuzz/session/peer.h"
#include "tests/fuzz/session/running_broker.h"

namespace holler::fuzz {
namespace {

std::unique_ptr<ProtocolDriver> driver_for(Port port) {
  if (port == Port::kLines) return std::make_unique<LineDriver>();
  if (port == Port::kFrames) return std::make_unique<FrameDriver>();
  if (port == Port::kHttp) return std::make_unique<HttpDriver>();
  return std::make_unique<amqp::AmqpDriver>();
}

// Two commands would rightly fail the checks. A line connection lasts until its REQUEST times out,
// which may take a day, and an admin may close the observer's connection.
bool could_upset_checks(std::string_view bytes) {
  const auto has = [&](std::string_view word) {
    return !std::ranges::search(bytes, word, {}, core::to_lower).empty();
  };
  return has("request") || has("connections/");
}

void eventually(const auto& condition, const char* what) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!condition()) {
    require(std::chrono::steady_clock::now() < deadline, what);
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

class Script {
 public:
  explicit Script(std::string_view input)
      : choices_(input),
        is_memory_tight_(choices_.one_in(8)),
        broker_(choices_.one_in(4) ? 2 : 1, is_memory_tight_ ? core::kMiB : 64 * core::kMiB),
        observer_(broker_.connect(Port::kLines), driver_for(Port::kLines)) {}

  void run() {
    ask("MODE raw\n");
    if (!choices_.one_in(4)) ask("QUEUE;backoff=0s;attempts=2 q a.#\nKEEP a.c\nPUBLISH a.c x\n");
    while (choices_.are_left()) take_step();

    for (auto& peer : peers_) {
      if (peer) peer->end_input();
      // An AMQP publish waits for room for as long as its client is there to read the answer.
      if (is_memory_tight_) peer.reset();
    }
    eventually([&] { return !read_all(); }, "the broker ends a connection whose input has ended");
    eventually([&] { return has_only_the_observer(); },
               "connections, subscriptions, held jobs and memory are given back");
    eventually([&] { return has_only_idle_queues(); }, "consumers and temporary queues are gone");
  }

 private:
  void take_step() {
    std::optional<Peer>& peer = peers_.at(choices_.below(peers_.size()));
    if (!peer) {
      const auto port = choices_.below<Port>(4);
      peer.emplace(broker_.connect(port), driver_for(port));
      if (!choices_.one_in(32)) peer->add(peer->driver().greeting(choices_));
    }
    switch (choices_.below(64)) {
      case 60:
        add_any_bytes(*peer, choices_.bytes(choices_.below(48)));
        break;
      case 61:
        add_any_bytes(*peer, damaged(peer->driver().command(choices_)));
        break;
      case 62:
        peer->end_input();
        break;
      case 63:
        peer->write();
        peer.reset();
        return;
      default:
        peer->add(peer->driver().command(choices_));
    }
    if (choices_.one_in(2)) return;  // It goes out together with the next command.
    peer->write(choices_.one_in(4) ? choices_.below(256) : SIZE_MAX);
    // This goes by way of storage, so that by its answer the broker has had time for the bytes.
    ask("CANCEL none\n");
    read_all();
  }

  static void add_any_bytes(Peer& peer, std::string_view bytes) {
    if (!could_upset_checks(bytes)) peer.add(bytes);
  }

  std::string damaged(std::string bytes) {
    const std::size_t at = choices_.below(bytes.size());
    const std::size_t removed = choices_.below(4);
    return bytes.replace(at, removed, choices_.bytes(choices_.below(4)));
  }

  // False once no connection is left.
  bool read_all() {
    for (auto& peer : peers_) {
      if (peer) peer->read();
      if (peer && peer->has_ended()) peer.reset();
    }
    return std::ranges::any_of(peers_, [](const auto& peer) { return peer.has_value(); });
  }

  std::string ask(std::string_view commands) {
    observer_.add(commands);
    observer_.add("PING\n");
    observer_.write();
    std::string answers;
    while (!answers.ends_with("PONG\n")) {
      require(!observer_.has_ended() && observer_.await_output(kTimeout),
              "another client gets its answers");
      answers += observer_.read();
    }
    return answers;
  }

  bool has_only_the_observer() const {
    return std::ranges::all_of(broker_.usage(), [this](const auto& figure) {
      // Publish ids outlast their clients, and in so little memory they borrow from this share.
      if (is_memory_tight_ && figure.first == "memory_subscriptions") return true;
      return figure.second == (figure.first == "connections" ? 1 : 0);
    });
  }

  bool has_only_idle_queues() {
    const std::string listing = ask("QUEUES\n");
    for (std::string_view rest = listing; rest.starts_with("+INFO");) {
      const std::string_view row = core::take_until(rest, '\n');
      const std::string_view before_patterns = row.substr(0, row.find(" takes "));
      if (row.find(" held=0 consumers=0 ") == std::string_view::npos ||
          before_patterns.ends_with(" temporary")) {
        return false;
      }
    }
    return true;
  }

  Choices choices_;
  const bool is_memory_tight_;  // A few large messages then fill the queues in memory.
  RunningBroker broker_;
  Peer observer_;
  std::array<std::optional<Peer>, 3> peers_;
};

}  // namespace
}  // namespace holler::fuzz

// As in hollerd's main().
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::signal(SIGPIPE, SIG_IGN);
  holler::wire::silence_protobuf_log();
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

// libFuzzer changes a few bytes at a time, and would take long to reach a script of many steps. So
// every other mutation keeps a script's beginning and gives it a random end.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::size_t kept = random() % (size + 1);
  const std::size_t new_size = std::min<std::size_t>(kept + random() % 512, max_size);
  std::generate(data + kept, data + new_size, [&] { return static_cast<std::uint8_t>(random()); });
  return new_size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  holler::fuzz::Script({reinterpret_cast<const char*>(data), size}).run();
  return 0;
}
