#pragma once

#include <string>

#include "broker/cluster/settings.h"
#include "broker/net/handles.h"
#include "broker/net/tls/tls.h"

// The broker as a TLS client of Valkey.
namespace holler::cluster {

// The authorities that it trusts, and the client certificate that it presents, if any.
net::TlsConfig tls_config(const Settings& settings);

// A session that verifies that the server's certificate is for `host`.
net::Handle<ssl_st> new_tls_session(const net::TlsContext& tls, std::string host);

}  // namespace holler::cluster
