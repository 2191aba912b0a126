#include "broker/cluster/follower.h"

#include <algorithm>

namespace holler::cluster {
namespace {

constexpr std::size_t kMostSenders = 10'000;
constexpr std::size_t kMostOwn = 4096;
// Valkey builds a whole reply in its own memory.
constexpr std::size_t kReplyBytes = 2 * core::kMiB;
constexpr std::size_t kMostInReply = 1024;
constexpr std::size_t kFloodBytes = 32 * core::kKiB;
constexpr core::Duration kFloodPause{2};

// XREAD answers [[key, [[id, [name, value, ...]], ...]]].
constexpr std::size_t kEntryDepth = 4;
constexpr std::size_t kPartsOfEntry = 5;

}  // namespace

Senders::Verdict Senders::see(const Stamp& stamp) {
  // Each restart of a broker makes a new sender.
  if (seen_.size() >= kMostSenders) {
    std::erase_if(seen_,
                  [&](const auto& each) { return time_ - each.second.time >= kMostSenders / 2; });
  }
  const auto [found, is_new] = seen_.try_emplace(stamp.sender, Seen{stamp.number, 0});
  found->second.time = ++time_;
  if (is_new) return stamp.follows_loss ? Verdict::kAfterHole : Verdict::kNext;
  if (stamp.number <= found->second.number) return Verdict::kRepeat;
  return std::exchange(found->second.number, stamp.number) + 1 == stamp.number
             ? Verdict::kNext
             : Verdict::kAfterHole;
}

Follower::Follower(net::Loop& loop, Setup setup)
    : setup_(std::move(setup)), pause_(loop, [this] { go_on(); }) {}

void Follower::attach(Link& link, Position joined) {
  const Position before_joining{joined.epoch, joined.index - 1};
  if (!cursor_) {
    cursor_ = before_joining;
  } else if (cursor_->epoch != joined.epoch) {
    setup_.on_gap("the stream has been emptied");
    cursor_ = {joined.epoch, 0};
    run_.reset();
  } else if (cursor_->index >= joined.index) {
    setup_.on_gap("the stream has gone back to an earlier state");
    cursor_ = before_joining;
    run_.reset();
  } else if (!run_) {
    run_.emplace();  // The link broke before it was read, so any run may be another.
  }
  link_ = &link;
  newest_own_ = joined.index;
  go_on();
}

void Follower::detach() {
  link_ = nullptr;
  parts_.clear();
  own_.clear();
  own_bytes_ = 0;
  asked_ = has_answered_ = false;
}

void Follower::note_own(Position position, std::size_t bytes) {
  if (own_.size() < kMostOwn) own_.push_back(position.index);
  own_bytes_ += bytes;
  newest_own_ = position.index;
  if (asked_) return;
  skip_own();
  if (!own_.empty()) go_on();
}

void Follower::skip_own() {
  for (; cursor_ && !own_.empty() && own_.front() <= cursor_->index + 1; own_.pop_front()) {
    cursor_->index = std::max(cursor_->index, own_.front());
  }
}

// While this broker floods the stream alone, the ids of its appends show that there is nothing else
// to read. Not asking then saves reading it all back.
void Follower::go_on() {
  if (link_ == nullptr || !cursor_ || asked_) return;
  skip_own();
  if (std::exchange(own_bytes_, 0) >= kFloodBytes && cursor_->index >= newest_own_) {
    pause_.start(kFloodPause);
    return;
  }
  asked_ = true;
  due_ = newest_own_;
  const std::size_t count = std::clamp<std::size_t>(kReplyBytes / largest_entry_, 1, kMostInReply);
  largest_entry_ = largest_entry_ / 2 + 1;
  link_->ask({"XREAD", "COUNT", std::to_string(count), "BLOCK",
              std::to_string(setup_.longest_wait.count()), "STREAMS", kStreamKey, cursor_->id()});
}

void Follower::take(Value& value) {
  const auto [depth, still_open] = std::pair(value.depth, value.still_open);
  if (depth == 0 && cursor_ && due_ > cursor_->index) {
    link_->fail("what was appended to the stream cannot be read from it");
    return;
  }
  if (!std::exchange(has_answered_, true)) setup_.on_reading();
  if (depth >= kEntryDepth) {
    if (parts_.size() <= kPartsOfEntry) parts_.push_back(std::move(value));
    if (still_open < kEntryDepth) take_entry();
  }
  if (still_open > 0) return;
  asked_ = false;
  go_on();
}

void Follower::take_entry() {
  std::vector<Value> parts = std::exchange(parts_, {});
  const auto position = Position::parse(parts.front().text);
  if (!position || !cursor_ || position->epoch != cursor_->epoch ||
      position->index <= cursor_->index) {
    link_->fail("the stream has been emptied or replaced");
    return;
  }
  if (std::exchange(cursor_->index, position->index) + 1 != position->index) {
    setup_.on_gap("the stream was trimmed before this broker had read it; raise --cluster-backlog");
  }
  if (parts.size() > 2 && parts[1].text == "joined") {
    // Nothing shows whether it has all that the last run had: the senders may be gone.
    if (std::exchange(run_, parts[2].text).value_or(parts[2].text) != parts[2].text) {
      setup_.on_gap("Valkey has restarted or failed over, and may have lost its last entries");
    }
    return;
  }

  const auto is_text = [](const Value& part) { return part.kind == Value::Kind::kText; };
  const bool is_whole = parts.size() == kPartsOfEntry && parts[1].text == "d" &&
                        parts[3].text == "p" && std::ranges::all_of(parts, is_text);
  accept(is_whole ? Entry::parse(parts[2].text, std::move(parts[4].text)) : nullptr);
}

void Follower::accept(std::unique_ptr<Entry> entry) {
  if (entry) {
    largest_entry_ = std::max(largest_entry_, entry->weight());
    if (entry->stamp().sender == setup_.own_sender) return;
    const Senders::Verdict verdict = senders_.see(entry->stamp());
    if (verdict == Senders::Verdict::kRepeat) return;
    if (verdict == Senders::Verdict::kAfterHole) {
      setup_.on_gap("some of what another broker sent never came");
    }
  }
  if (!entry || !entry->is_sound(setup_.max_payload, setup_.are_properties)) {
    setup_.on_gap("an entry of the stream is damaged, or beyond this broker's --max-payload");
  } else {
    setup_.on_entry(std::move(entry));
  }
}

}  // namespace holler::cluster
