#include "broker/runtime/entrance.h"

#include <fmt/core.h>

#include "broker/runtime/shard.h"

namespace holler::runtime {
namespace {

constexpr std::size_t kMostWarningsAMinute = 5;

}  // namespace

Entrance::Entrance(Shard& shard)
    : shard_(shard),
      handshakes_(shard.loop(), [this](std::string_view peer, std::string_view reason) {
        report_failure(peer, reason);
      }) {}

void Entrance::receive(net::Descriptor socket, const net::TlsContext* tls,
                       const Broker::MakeSession& make_session) {
  handshakes_.start(std::move(socket), tls, [this, make_session](net::Stream stream) {
    const std::string name = stream.certified_name;
    std::unique_ptr<Client> client = make_session(shard_, std::move(stream));
    shard_.gate().greet_certified(*client, name);
    shard_.adopt(std::move(client));
  });
}

// Anyone can fail a handshake, so they must not fill the log.
void Entrance::report_failure(std::string_view peer, std::string_view reason) {
  if (const auto now = std::chrono::steady_clock::now(); now >= minute_ends_) {
    minute_ends_ = now + std::chrono::minutes(1);
    failures_this_minute_ = 0;
  }
  if (++failures_this_minute_ > kMostWarningsAMinute) return;
  const bool is_last = failures_this_minute_ == kMostWarningsAMinute;
  shard_.settings().warn(fmt::format("the TLS handshake with {} failed: {}{}", peer, reason,
                                     is_last ? "; no more of these are logged this minute" : ""));
}

}  // namespace holler::runtime
