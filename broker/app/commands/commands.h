#pragma once

#include <string_view>

#include "broker/app/settings/options.h"

// What hollerd can be asked to do. Each command throws an error message for the user.
namespace holler::app {

// Runs the broker until a signal stops it, and returns the exit status.
int serve(const Sources& sources);
// Makes the checks that serve() begins with, and prints the result.
void check_config(const Sources& sources);
// Reads a password from the terminal or standard input, and prints its hash.
void hash_password();
// Prints a new secret, and then the line of the file that lets a user log in with it.
void make_secret();
// Prints a token with these claims, which lasts for `lifetime`, such as "1h".
void make_token(const Options& options, auth::Token token, std::string_view lifetime);
// Copies the store in the data directory into PostgreSQL, and prints what that was.
void migrate_store(const Options& options);
// Marks a store that has lost commits as usable again, and prints what was lost.
void accept_loss(const Options& options);

}  // namespace holler::app
