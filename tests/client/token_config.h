#pragma once

#include <string>
#include <vector>

#include "tests/client/config_file.h"

namespace holler::test {

// A configuration that takes tokens, and has the namespaces `a` and `b`.
class TokenConfig : public ConfigFile {
 public:
  TokenConfig()
      : ConfigFile(R"(
      [tokens]
      secret_file = "key"
      [[namespaces]]
      name = "a"
      [[namespaces]]
      name = "b"
      [[roles]]
      name = "worker"
      publish = ["#"]
      subscribe = ["#"]
      queues = ["#"]
      [[roles]]
      name = "monitor"
      monitor = true
      [[roles]]
      name = "manager"
      manage = ["mail.#"]
      [[roles]]
      name = "admin"
      admin = true)") {
    save("key", "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGH");
  }

  // It ends up to a second later than asked.
  std::string token(const std::string& lifetime = "1h", const std::string& role = "worker",
                    const std::vector<std::string>& namespaces = {"a", "b"},
                    const std::string& user = "ann") const {
    std::vector<std::string> words = flags();
    words.insert(words.begin(), {"token", user, "--role", role, "--expires", lifetime});
    for (const std::string& name : namespaces) words.insert(words.end(), {"--namespace", name});
    Process maker(hollerd(words));
    if (maker.wait() != 0) throw std::runtime_error(maker.errors());
    return maker.output().substr(0, maker.output().find('\n'));
  }
};

}  // namespace holler::test
