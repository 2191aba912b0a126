#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// A reader that cannot be given a header is given its name, in the header `omitted-headers`.
namespace holler::amqp {

class OmittedHeaders {
 public:
  static constexpr std::string_view kName = "omitted-headers";
  static constexpr std::size_t kLongestValue = 512;
  // As a header of either kind.
  static constexpr std::size_t kLargestSize = 6 + kName.size() + kLongestValue;

  void add(std::string_view name);
  bool empty() const { return names_.empty(); }
  // The names with commas between, and "..." at the end for those that found no room.
  std::string_view value() const { return std::string_view(names_).substr(1); }

 private:
  std::string names_;  // With a comma before each.
  bool is_full_ = false;
};

// The properties in at most `most` bytes, without as many of their largest headers as that takes.
// The smallest frame has room for all the other properties, and `most` must too.
std::string fit_properties(std::string_view properties, std::size_t most);

}  // namespace holler::amqp
