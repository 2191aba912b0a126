#pragma once

#include <string>
#include <string_view>

// Credentials that the broker makes for devices and services. One has 256 random bits, so nobody
// can guess it from its hash, and a fast hash will do.
namespace holler::auth {

std::string make_secret();
// Tells a secret from a password. Only what has this form gets the fast hash.
bool looks_like_secret(std::string_view text);

std::string hash_secret(std::string_view secret);
bool is_secret_hash(std::string_view text);
bool verify_secret(std::string_view hash, std::string_view secret);

}  // namespace holler::auth
