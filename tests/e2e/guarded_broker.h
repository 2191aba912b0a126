#pragma once

#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/broker.h"
#include "tests/support/scratch_directory.h"

namespace holler::test {

// Argon2id at its cheapest, of "secret" and of "other pass word".
inline constexpr const char* kHashOfSecret =
    "$argon2id$v=19$m=8,t=1,p=1$ty3zQwWgai4wVE4BTCS7tA$mz0j54KAAs8mRvXoSwu1NyikWIJ3eo82ZLtgVVvH0qo";
inline constexpr const char* kHashOfOther =
    "$argon2id$v=19$m=8,t=1,p=1$7jbjP8NetC9NUKcDvSErRA$YHio2abyp+klzDmLLybheV+yOemKl9nzi/i314X1Gn0";

inline std::string user_table(const std::string& name, const std::string& rights,
                              const std::string& hash = kHashOfSecret) {
  return "[[users]]\nname = '" + name + "'\npassword_hash = '" + hash + "'\n" + rights + "\n";
}

// A broker with the user `root`, who may do everything, and whatever `tables` add.
class GuardedBroker {
 public:
  explicit GuardedBroker(const std::string& tables, std::vector<std::string> flags = {})
      : broker_(with_config(tables, std::move(flags))) {}

  void reload(const std::string& tables) {
    with_config(tables, {});
    broker_.reload();
  }

  const Broker& operator*() const { return broker_; }
  const Broker* operator->() const { return &broker_; }

 private:
  std::vector<std::string> with_config(const std::string& tables, std::vector<std::string> flags) {
    const std::string path = scratch_.path() / "holler.toml";
    std::ofstream(path) << user_table("root",
                                      "publish = ['#', 'room']\nsubscribe = ['#', 'room']\n"
                                      "queues = ['#']\nadmin = true")
                        << tables;
    flags.insert(flags.end(), {"--config", path});
    return flags;
  }

  ScratchDirectory scratch_;
  Broker broker_;
};

}  // namespace holler::test
