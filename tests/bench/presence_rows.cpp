#include <fmt/format.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "tests/bench/row.h"

namespace holler::bench {
namespace {

constexpr std::array<std::size_t, 2> kCrowds{1'000, 10'000};

// Counts each MESSAGE line as a delivery, and skips notices.
class LineCounter final : public Session {
 public:
  explicit LineCounter(std::string_view commands) : Session(1) { output() = commands; }

  std::size_t read(std::string_view bytes) override {
    std::size_t used = 0;
    for (std::size_t end = 0; (end = bytes.find('\n', used)) != std::string_view::npos;
         used = end + 1) {
      const std::string_view line = bytes.substr(used, end - used);
      if (line.starts_with("-ERR") || line.starts_with("NOTICE"))
        throw std::runtime_error(std::string(line));
      if (line.starts_with("MESSAGE")) count_deliveries(0, 1);
      if (line == "PONG") count_pong();
    }
    return used;
  }
  Batch publish(std::size_t /*at_most*/) override { return {}; }
  bool ping() override {
    output() += "PING\n";
    return true;
  }
};

double time_crowd(const Broker& broker, std::size_t size, bool are_people) {
  Clients clients(broker.port());
  clients.connect(std::make_unique<LineCounter>("MODE raw\nSUBSCRIBE _presence.room.crowd\n"))
      .ping();
  clients.await_answers();
  const auto start = Clock::now();
  for (std::size_t number = 0; number < size; ++number) {
    const std::string commands =
        are_people ? fmt::format("/nick p{}\n/join crowd\n", number) : "SUBSCRIBE room.crowd\n";
    clients.connect(std::make_unique<LineCounter>(commands)).ping();
  }
  clients.await_answers();
  for (std::size_t number = 1; number <= size; ++number) clients.connections()[number].leave();
  clients.await_answers();
  while (clients.delivered() < 2 * size) clients.wait();
  return seconds_since(start);
}

Sample measure_crowds(const Trial& trial) {
  Sample sample;
  for (const bool are_people : {false, true}) {
    for (const std::size_t size : kCrowds)
      sample.values.push_back(time_crowd(trial.start(), size, are_people));
  }
  return sample;
}

}  // namespace

Row presence_row() {
  Row row{
      .name = "presence",
      .group = "growth",
      .method =
          "Clients connect without waiting for each other, subscribe to one topic, and leave, "
          "until "
          "a watcher has heard of each coming and going. People take a nick and join it as a room. "
          "The generator's time is included.",
      .measure = measure_crowds,
      .participants = Participants::kHollerAlone};
  for (const std::string_view kind : {"programs", "people"}) {
    for (const std::size_t size : kCrowds)
      row.figures.push_back({fmt::format("{} {} come and go", size, kind), kMilliseconds});
  }
  return row;
}

}  // namespace holler::bench
