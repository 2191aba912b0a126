#pragma once

#include <string>
#include <vector>

#include "broker/net/tls/certificates.h"

namespace holler::net {

// Has `context` ask clients for a certificate from one of the authorities in `file`, roots or not.
// An authority vouches for the intermediates that a client sends, unless the file lists one that
// it has issued. Returns warnings, and throws an error message for the user.
std::vector<std::string> trust_client_authorities(ssl_ctx_st* context, const PemFile& file,
                                                  bool require_certificate);

// Why the client's certificate was refused. Empty if it was not.
std::string certificate_refusal(const ssl_st* session);

}  // namespace holler::net
