#include "broker/runtime/entrance.h"

#include <fmt/core.h>

#include "broker/runtime/shard.h"

namespace holler::runtime {
namespace {

constexpr std::size_t kMostWarningsAMinute = 5;

}  // namespace

Entrance::Entrance(Shard& shard)
    : shard_(shard),
      handshakes_(shard.loop(), shard.settings().login_timeout,
                  [this](std::string_view peer, std::string_view reason) {
                    report_failure(peer, reason);
                  }) {}

void Entrance::receive(const std::shared_ptr<Arrival>& arrival, const net::TlsContext* tls,
                       const Broker::MakeSession& make_session) {
  const auto on_ready = [this, arrival, make_session](net::Stream stream) {
    const std::string name = stream.certified_name;
    std::unique_ptr<Client> client = make_session(shard_, std::move(stream));
    client->seat_ = std::move(arrival->seat);
    if (arrival->is_one_too_many) {
      client->turn_away({core::ErrorCode::kLimit,
                         fmt::format("this broker takes {} connections; try again later, or raise "
                                     "--max-connections",
                                     shard_.settings().max_connections)});
    } else {
      shard_.gate().greet_certified(*client, name);
    }
    shard_.adopt(std::move(client));
  };
  handshakes_.start(std::move(arrival->socket), tls, on_ready);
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
