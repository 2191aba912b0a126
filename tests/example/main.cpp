// hollerd, with the example protocol added to its list.

#include "broker/app/commands/run.h"
#include "broker/app/protocols.h"
#include "tests/example/mini/protocol.h"

int main(int argc, char** argv) {
  return holler::app::run(argc, argv, [] {
    auto protocols = holler::app::built_in_protocols();
    protocols.push_back(holler::mini::protocol());
    return protocols;
  });
}
