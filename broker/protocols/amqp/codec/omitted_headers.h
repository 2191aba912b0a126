#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// A header that cannot be delivered is listed by name in the header `omitted-headers`.
namespace holler::amqp {

class OmittedHeaders {
 public:
  static constexpr std::string_view kName = "omitted-headers";
  static constexpr std::size_t kMaxValueSize = 512;
  // Of the whole header, in AMQP's encoding or in Holler's.
  static constexpr std::size_t kMaxSize = 6 + kName.size() + kMaxValueSize;

  void add(std::string_view name);
  bool empty() const { return names_.empty(); }
  // The names, separated by commas. It ends in "..." if some did not fit.
  std::string_view value() const { return std::string_view(names_).substr(1); }

 private:
  std::string names_;  // With a comma before each.
  bool is_full_ = false;
};

// Drops the largest headers until the properties fit in `max` bytes. `max` must be enough for all
// the other properties, as the smallest frame is.
std::string fit_properties(std::string_view properties, std::size_t max);

}  // namespace holler::amqp
