#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "broker/net/tls/certificates.h"

namespace holler::net {

enum class TlsSide : std::uint8_t { kServer, kClient };

// What is known of a certificate and its intermediates.
struct Identity {
  std::string subject;
  std::chrono::sys_seconds expiry;    // The earliest in the chain.
  std::string first_to_expire;        // The subject of the certificate that expires then.
  std::vector<std::string> warnings;  // Problems that only some peers reject.
};

// Has `context` present this chain. Throws an error message for the user if peers would refuse it.
Identity load_identity(ssl_ctx_st* context, TlsSide side, const PemFile& chain_file,
                       const PemFile& key_file);

}  // namespace holler::net
