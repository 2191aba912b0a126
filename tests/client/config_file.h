#pragma once

#include <csignal>
#include <fstream>
#include <string>

#include "tests/support/broker.h"
#include "tests/support/wait.h"

namespace holler::test {

// It has all that a URL or a shell could trip over.
inline constexpr const char* kSecret = "s3cret, @:/%é";
inline constexpr const char* kSecretInUrl = "s3cret%2C%20%40%3A%2F%25%C3%A9";

// A broker's configuration, which a test can change under it.
class ConfigFile {
 public:
  explicit ConfigFile(const std::string& text) { save("holler.toml", text); }

  // A user with the password kSecret, who has every right on `patterns`.
  static std::string user(const std::string& name,
                          const std::string& patterns = "['a.#', 'room']") {
    static const std::string kHash = [] {
      Process hasher(hollerd({"hash-password"}));
      hasher.write(kSecret);
      hasher.close_input();
      if (hasher.wait() != 0) throw std::runtime_error(hasher.errors());
      return hasher.output().substr(0, hasher.output().find('\n'));
    }();
    return "[[users]]\nname = '" + name + "'\npassword_hash = '" + kHash +
           "'\npublish = " + patterns + "\nsubscribe = " + patterns + "\nqueues = " + patterns +
           "\n";
  }

  std::vector<std::string> flags() const { return {"--config", directory_.path() / "holler.toml"}; }

  // Returns the path of the file, which lies beside the configuration.
  std::string save(const std::string& name, const std::string& text) const {
    const auto path = directory_.path() / name;
    std::ofstream(path) << text;
    return path;
  }

  // Returns once `broker` has taken it.
  void reload(const Broker& broker, const std::string& text) const {
    save("holler.toml", text);
    const std::size_t logged = broker.log().size();
    broker.process().signal(SIGHUP);
    if (!wait_until([&] { return broker.log().find("reloaded", logged) != std::string::npos; })) {
      throw std::runtime_error("the broker did not reload");
    }
  }

 private:
  ScratchDirectory directory_;
};

}  // namespace holler::test
