#pragma once

#include "broker/app/protocols.h"

namespace holler::app {

// Does what the command line says, and returns the exit status.
int run(int argc, char** argv, MakeProtocols make_protocols);

}  // namespace holler::app
