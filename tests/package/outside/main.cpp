// Asks itself a question through the broker that it is given.

#include <holler/client.h>
#include <holler/protobuf.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  auto server = holler::Client::connect(argv[1]);
  const auto service = server.serve("greet", [](const holler::Message& request) {
    return "hello " + std::string(request.payload());
  });
  auto asker = holler::Client::connect(argv[1]);
  const auto answer = asker.request("greet", "outside").get();
  std::puts(std::string(answer.payload()).c_str());
}
