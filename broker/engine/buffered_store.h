#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/core/error.h"
#include "broker/engine/api/types.h"

namespace holler::engine {

core::Error store_is_away();

// A store that is opened on first use, and the changes that are gathered for it so that it gets
// them in batches. What they point to must last until the commit.
class BufferedStore {
 public:
  using Opener = std::function<std::unique_ptr<Store>()>;
  // A guess at what a store adds to each message.
  static constexpr std::size_t kRowBytes = 64;
  struct Census {
    Counts counts;
    std::optional<Time> oldest;
  };

  BufferedStore(Opener opener, const Time& now) : opener_(std::move(opener)), now_(now) {}

  bool is_open() const { return store_ != nullptr; }
  core::Refusal open();
  // Why it is no longer used, if its disk has failed or its database is away.
  const core::Refusal& failure() const { return failure_; }
  bool is_usable() const { return is_open() && !failure_; }

  // Null unless other brokers use the store too.
  SharedStore* sharing() const { return sharing_; }
  // Before a decision that rests on a count, which others must not change meanwhile.
  void take_turn() {
    if (sharing_ != nullptr) sharing_->take_turn();
  }
  // A shared store is back.
  void resume() { failure_.reset(); }
  // While the catalog follows what others have stored, it writes nothing.
  void set_following(bool following) { is_following_ = following; }

  // These pass on what has been gathered first.
  Store& store();
  JobStore& jobs() { return store().jobs(); }
  HistoryStore& history() { return store().history(); }

  bool has_room(std::size_t bytes) {
    if (!store_->has_room(gathered_bytes_ + bytes)) return false;
    overdraft_ = 0;
    return true;
  }
  // The room that must be there for `bytes`, if the same commit frees some. A full store may grow a
  // little by this, as a result is often somewhat larger than its job.
  std::size_t net_need(std::size_t bytes, std::size_t freed);
  bool holds_at_least(QueueId queue, std::uint64_t count);
  // Its jobs and its weight, without passing anything on: what is settled is still counted.
  Amount at_most_in(QueueId queue);
  std::vector<Job> read(QueueId queue, JobId held) {
    return store_->jobs().read(queue, {&held, 1});
  }
  bool remembers(std::string_view id) { return store_->jobs().remembers(id, now_); }
  void remember(std::string_view id, Time until) { store_->jobs().remember(id, until); }

  // While the store cannot be read: the last that was known, if any.
  std::optional<Census> census(QueueId queue);
  // Its counts are to be remembered at the commit.
  void note_change(QueueId queue);

  void append(const NewJob& job);
  void settle(const Settlement& settlement) { settlements_.push_back(settlement); }
  // It is dropped if the disk has failed.
  void define(Definition definition);
  void drop_queue(QueueId queue);
  // Returns its seq.
  std::uint64_t keep(const OwnedMessage& content);
  // The same for a shared store, where the seq is known only to those who follow the feed.
  void keep_in_feed(const OwnedMessage& content, std::string note);
  std::uint64_t fed_count() const { return fed_count_; }

  // A queue, pattern, binding or rule has been removed since the last commit.
  void note_removal() { has_removed_ = true; }
  bool has_removed() const { return has_removed_; }

  // False if there was nothing to commit.
  bool commit();
  void roll_back();
  void give_up(core::Error why) { failure_ = std::move(why); }

 private:
  void clear();

  Opener opener_;
  const Time& now_;
  std::unique_ptr<Store> store_;
  SharedStore* sharing_ = nullptr;
  bool is_following_ = false;
  bool has_removed_ = false;
  core::Refusal failure_;
  std::vector<NewJob> appends_;
  std::vector<Settlement> settlements_;
  std::vector<const OwnedMessage*> kept_;
  std::vector<std::string> notes_;
  std::uint64_t fed_count_ = 0;
  std::vector<Definition> definitions_;
  std::unordered_map<QueueId, Amount> appended_to_;
  std::size_t gathered_bytes_ = 0;
  std::size_t overdraft_ = 0;  // Since it last had room.
  std::unordered_set<QueueId> changed_;
  std::unordered_map<QueueId, Census> last_known_;
};

}  // namespace holler::engine
