#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "tests/bench/system.h"

struct ssl_st;

namespace holler::bench {

// When a connection starts TLS.
enum class Handshake : std::uint8_t { kNever, kAtOnce, kAfterFirstLine };

// TLS over a connected socket. The handshake blocks and verifies nothing; the rest never blocks.
class TlsStream {
 public:
  TlsStream(const Descriptor& socket, Handshake when);

  // How much was taken. The rest must be offered again before anything else.
  std::size_t write(std::string_view bytes);
  // Whole records, as many as have come and fit. Nothing at the end of the stream.
  std::optional<std::size_t> read(std::span<char> room);

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace holler::bench
