#pragma once

#include "broker/cluster/settings.h"
#include "broker/net/tls/tls.h"

// The broker as a TLS client of Valkey.
namespace holler::cluster {

// The authorities that it trusts, and the client certificate that it presents, if any.
net::TlsConfig tls_config(const Settings& settings);

}  // namespace holler::cluster
