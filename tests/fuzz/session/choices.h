#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace holler::fuzz {

// Reads the fuzzer's input as a series of decisions. Past its end, each takes the first option.
class Choices {
 public:
  explicit Choices(std::string_view input) : rest_(input) {}

  bool are_left() const { return !rest_.empty(); }

  std::string_view bytes(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class Number = std::size_t>
  Number below(std::size_t limit) {
    const std::string_view byte = bytes(1);
    return static_cast<Number>(byte.empty() ? 0 : static_cast<std::uint8_t>(byte[0]) % limit);
  }

  bool one_in(std::size_t count) { return below(count) == count - 1; }

  std::string_view of(std::initializer_list<std::string_view> options) {
    return options.begin()[below(options.size())];
  }

  // All protocols use the same few names, so that their commands meet.
  std::string_view queue() { return of({"q", "q", "q", "q", "r", "r", "s", "q.dead"}); }
  std::string_view topic() {
    return of({"a.b", "a.b", "a.b", "a.c", "b", "room", "_reply.x", "room.r", "_private.n"});
  }
  std::string_view pattern() {
    return of({"a.*", "a.b", "a.#", "#", "b", "room", "room.r", "_presence.a.b", "_people.room",
               "_private.n"});
  }

  std::string payload() {
    if (one_in(8)) return std::string(below(256) * 70, 'x');  // Some are over the limit.
    return std::string(one_in(8) ? bytes(below(8)) : "hello");
  }

  // Mostly one that the broker has handed out and that has not been used yet.
  std::uint64_t job(std::vector<std::uint64_t>& held) {
    if (held.empty()) return below(4);
    const auto chosen = held.begin() + below<std::ptrdiff_t>(held.size());
    const std::uint64_t id = *chosen;
    if (!one_in(4)) held.erase(chosen);
    return id;
  }

 private:
  std::string_view rest_;
};

}  // namespace holler::fuzz
