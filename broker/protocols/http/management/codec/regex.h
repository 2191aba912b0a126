#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace holler::http::management {

// A regular expression that filters a listing by name, ignoring the case of ASCII letters.
//
// Any user may send one, and std::regex can overflow the stack or run for hours. This one follows
// all positions in the name at once, and has one budget of work for all its searches. It throws a
// Rejection when that is spent, and for syntax that it does not have.
class Regex {
 public:
  explicit Regex(std::string_view pattern);
  bool is_found_in(std::string_view name);

 private:
  static constexpr std::size_t kMaxName = 511;
  static constexpr std::size_t kUnbounded = SIZE_MAX;
  using Bytes = std::bitset<256>;
  using Positions = std::bitset<kMaxName + 1>;

  struct Node {
    enum class Kind : std::uint8_t {
      kByte,
      kStart,
      kEnd,
      kSequence,
      kChoice,
      kRepeat,
      kAhead,
      kNotAhead
    };

    Kind kind = Kind::kSequence;
    Bytes bytes;
    std::vector<Node> parts;
    std::size_t least = 0;
    std::size_t most = kUnbounded;
  };

  bool take(std::string_view prefix);
  char take_byte();
  std::size_t take_count();
  Node read_choice();
  Node read_repeat();
  Node read_atom();
  Bytes read_class();
  Bytes read_escape();

  // Where `node` can end, if it begins at any of `from`.
  Positions advance(const Node& node, Positions from);
  Positions repeat(const Node& node, Positions from);
  Positions look_ahead(const Node& node, Positions from);

  std::string_view rest_;  // Of the pattern, while it is read.
  Node root_;
  std::string_view name_;
  std::size_t work_ = 0;
};

}  // namespace holler::http::management
