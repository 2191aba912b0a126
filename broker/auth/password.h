#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

// Argon2id. Hashing and verifying take about a tenth of a second and 64 MiB, so not on a loop.
namespace holler::auth {

constexpr std::size_t kPasswordHashMemory = std::size_t{64} << 20U;

std::string hash_password(std::string_view password);
bool is_password_hash(std::string_view text);
bool verify_password(const std::string& hash, std::string_view password);

// Recognises a login that has been tried before, quickly. Its key is new in each process.
using LoginDigest = std::array<unsigned char, 32>;
LoginDigest digest_login(std::string_view user, std::string_view hash, std::string_view password);

}  // namespace holler::auth
