#pragma once

#include <initializer_list>

#include "tests/bench/tape_dialect.h"

namespace holler::bench {

inline constexpr std::string_view kUser = "bench";
inline constexpr std::string_view kPassword = "for-loopback-only";

std::string line_publish(const Message& message);
std::string resp_array(std::initializer_list<std::string_view> items);

const Wire& line_wire();
// The line protocol, after logging in as kUser.
const Wire& login_wire();
const Wire& nats_wire();
const Wire& redis_wire();
const Wire& mqtt_wire();
const Wire& relay_wire();

// A MakeDialect for one of the wires above.
template <const Wire& (*GetWire)()>
std::unique_ptr<Dialect> speak(const Workload& workload) {
  return tape_dialect(GetWire(), workload);
}

}  // namespace holler::bench
