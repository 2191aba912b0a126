#pragma once

#include <string>

#include "client/src/net/event_loop.h"
#include "holler/options.h"

struct ssl_st;

namespace holler::detail {

// The client's side of one TLS connection, which accepts only a certificate for `host`. Throws
// `tls` if a file cannot be used.
Owned<ssl_st> make_tls_session(const TlsOptions& options, const std::string& host);

// What OpenSSL's `error` means for the user.
Error tls_failure(ssl_st* session, unsigned long error);

// Sets `error` to OpenSSL's code when the peer sends a fatal alert. On some systems libevent
// reports that as a plain end of input. `error` must last while the session is read.
void record_fatal_alert(ssl_st* session, unsigned long& error);

}  // namespace holler::detail
