#pragma once

#include <string>

namespace holler::app {

// Asks twice at a terminal, with the echo off, and otherwise reads standard input. Throws an
// error message for the user if not every protocol could carry the password.
std::string read_new_password();

}  // namespace holler::app
