#pragma once

namespace holler::postgres {

// libpq looks for a client certificate in ~/.postgresql. If it may not look there it gives up on
// TLS, and with the default sslmode goes on in plain text. This makes it find none instead.
//
// It may set an environment variable, so it must be called before any thread starts.
void ignore_unreadable_home();

}  // namespace holler::postgres
