#pragma once

#include <string>

#include "broker/core/error.h"
#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/settings.h"

// Defences against cross-site requests and DNS rebinding, and the CORS fields for allowed sites.
namespace holler::http {

// Refuses an Origin that is neither the broker's own nor configured.
core::Refusal check_origin(const Request& request, const Settings& settings);

// Refuses what a browser marks as sent for another site, unless that site is configured. Images,
// scripts and links come with no Origin.
core::Refusal check_site(const Request& request, const Settings& settings);

// Refuses a name that someone else could have pointed at this machine. A browser treats a page
// under such a name as same-origin, so this must pass before anything is done without a login.
core::Refusal check_host(const Request& request, const Settings& settings);

bool is_preflight(const Request& request);
// The lines of a head that let a configured site read the answer; empty for any other.
std::string cors_fields(const Request& request, const Settings& settings);

}  // namespace holler::http
