#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "broker/server/shards/shard_channel.h"

namespace holler::server {

// Lets one shard run code on any shard's instance of a part, on that shard's thread. It is how
// parts reach each other across shards without knowing the Shard.
template <class Part>
class PerShard {
 public:
  using Action = std::function<void(Part&)>;

  PerShard(ShardChannel& channel, std::function<Part&(std::size_t shard)> lookup)
      : channel_(channel), lookup_(std::move(lookup)) {}

  // At once if that is this shard.
  void run_on(std::size_t shard, Action action) const {
    channel_.run_on(shard, [&part = lookup_(shard), run = std::move(action)] { run(part); });
  }

  void run_everywhere(const Action& action) const {
    for (std::size_t shard = 0; shard < channel_.shard_count(); ++shard) run_on(shard, action);
  }

  // Asks every shard, and calls `done` on this one with all their answers.
  template <class T>
  void gather(const std::function<std::vector<T>(Part&)>& ask,
              std::function<void(std::vector<T>)> done) const {
    struct Progress {
      std::size_t shards_left;
      std::function<void(std::vector<T>)> done;
      std::vector<T> answers;
    };
    const auto progress =
        std::make_shared<Progress>(Progress{channel_.shard_count(), std::move(done), {}});
    for (std::size_t shard = 0; shard < channel_.shard_count(); ++shard) {
      run_on(shard, [ask, progress, &answering_channel = channel_.channel_of(shard),
                     asking_shard = channel_.own_index()](Part& part) {
        answering_channel.run_on(asking_shard, [answer = ask(part), progress] {
          progress->answers.insert(progress->answers.end(), answer.begin(), answer.end());
          if (--progress->shards_left == 0) progress->done(std::move(progress->answers));
        });
      });
    }
  }

 private:
  ShardChannel& channel_;
  std::function<Part&(std::size_t)> lookup_;
};

}  // namespace holler::server
