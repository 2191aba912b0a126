#pragma once

#include <string_view>
#include <vector>

#include "broker/auth/tokens/token_key.h"

// Each function takes the content of a file, and returns at least one key. Otherwise it throws the
// rest of a sentence that starts with the file's name, and repeats none of the content.
namespace holler::auth {

// Programs differ in whether they strip a line end from the secret, so both forms are keys. The
// first is the one to sign with.
std::vector<TokenKey> read_token_secret(std::string_view content);
// PEM blocks with public keys or certificates.
std::vector<TokenKey> read_public_keys(std::string_view content);
// A JSON Web Key Set. Keys for other uses and algorithms are passed over.
std::vector<TokenKey> read_key_set(std::string_view content);

}  // namespace holler::auth
