#include "broker/app/commands/run.h"
#include "broker/app/protocols.h"

int main(int argc, char** argv) {
  return holler::app::run(argc, argv, holler::app::built_in_protocols);
}
