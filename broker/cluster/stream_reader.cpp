#include "broker/cluster/stream_reader.h"

#include <algorithm>

#include "broker/cluster/control.h"

namespace holler::cluster {
namespace {

constexpr std::size_t kMaxOwnEntries = 4096;
// Valkey builds a whole reply in its own memory.
constexpr std::size_t kReplyBytes = 2 * core::kMiB;
constexpr std::size_t kMaxEntriesPerReply = 1024;
constexpr std::size_t kHeavyLoadBytes = 32 * core::kKiB;
constexpr core::Duration kHeavyLoadPause{2};

// XREAD answers [[key, [[id, [name, value, ...]], ...]]].
constexpr std::size_t kEntryDepth = 4;
constexpr std::size_t kFieldsPerEntry = 5;

}  // namespace

StreamReader::StreamReader(net::Loop& loop, Setup setup)
    : setup_(std::move(setup)), pause_timer_(loop, [this] { read_next(); }) {}

void StreamReader::attach(ValkeyConnection& connection, StreamId joined) {
  const StreamId before_joining{joined.epoch, joined.index - 1};
  if (!cursor_) {
    cursor_ = before_joining;
  } else if (cursor_->epoch != joined.epoch) {
    setup_.on_gap("the stream in Valkey has been emptied");
    cursor_ = {joined.epoch, 0};
    run_id_.reset();
  } else if (cursor_->index >= joined.index) {
    setup_.on_gap("the stream has gone back to an earlier state");
    cursor_ = before_joining;
    run_id_.reset();
  } else if (!run_id_) {
    run_id_.emplace();  // The connection broke before a run_id was read, so assume a change.
  }
  connection_ = &connection;
  newest_own_ = joined.index;
  read_next();
}

void StreamReader::detach() {
  connection_ = nullptr;
  entry_fields_.clear();
  own_indexes_.clear();
  own_bytes_ = 0;
  read_pending_ = has_reply_ = false;
}

void StreamReader::on_own_append(StreamId id, std::size_t bytes, bool is_read_back) {
  if (!is_read_back && own_indexes_.size() < kMaxOwnEntries) own_indexes_.push_back(id.index);
  own_bytes_ += bytes;
  newest_own_ = id.index;
  if (read_pending_) return;
  skip_own_entries();
  if (!own_indexes_.empty() || is_read_back) read_next();
}

void StreamReader::skip_own_entries() {
  for (; cursor_ && !own_indexes_.empty() && own_indexes_.front() <= cursor_->index + 1;
       own_indexes_.pop_front()) {
    cursor_->index = std::max(cursor_->index, own_indexes_.front());
  }
}

// If this broker's own appends got consecutive ids, no other broker has written in between. Under
// heavy load it then skips the read, which would only return its own entries.
void StreamReader::read_next() {
  if (connection_ == nullptr || !cursor_ || read_pending_) return;
  skip_own_entries();
  if (std::exchange(own_bytes_, 0) >= kHeavyLoadBytes && cursor_->index >= newest_own_) {
    pause_timer_.start(kHeavyLoadPause);
    return;
  }
  read_pending_ = true;
  expected_index_ = newest_own_;
  const std::size_t count =
      std::clamp<std::size_t>(kReplyBytes / largest_entry_, 1, kMaxEntriesPerReply);
  largest_entry_ = largest_entry_ / 2 + 1;
  connection_->send_command({"XREAD", "COUNT", std::to_string(count), "BLOCK",
                             std::to_string(setup_.block_time.count()), "STREAMS", kStreamKey,
                             cursor_->text()});
}

void StreamReader::on_reply(RespValue& value) {
  const auto [depth, still_open] = std::pair(value.depth, value.still_open);
  if (depth == 0 && cursor_ && expected_index_ > cursor_->index) {
    connection_->fail("what was appended to the stream cannot be read from it");
    return;
  }
  if (!std::exchange(has_reply_, true)) setup_.on_reading();
  if (depth >= kEntryDepth) {
    if (entry_fields_.size() <= kFieldsPerEntry) entry_fields_.push_back(std::move(value));
    if (still_open < kEntryDepth) finish_entry();
  }
  if (still_open > 0) return;
  read_pending_ = false;
  read_next();
}

void StreamReader::finish_entry() {
  std::vector<RespValue> fields = std::exchange(entry_fields_, {});
  const auto id = StreamId::parse(fields.front().text);
  if (!id || !cursor_ || id->epoch != cursor_->epoch || id->index <= cursor_->index) {
    connection_->fail("the stream has been emptied or replaced");
    return;
  }
  if (std::exchange(cursor_->index, id->index) + 1 != id->index) {
    setup_.on_gap("the stream was trimmed before this broker had read it; raise --cluster-backlog");
  }
  if (fields.size() > 2 && fields[1].text == "joined") {
    // The new server may lack the old one's last entries, and their senders may be gone, so
    // sequence numbers cannot be relied on to show the loss.
    if (std::exchange(run_id_, fields[2].text).value_or(fields[2].text) != fields[2].text) {
      setup_.on_gap("Valkey has restarted or failed over, and may have lost its last entries");
    }
    return;
  }

  const auto is_text = [](const RespValue& field) { return field.kind == RespValue::Kind::kText; };
  const bool is_complete = fields.size() == kFieldsPerEntry && fields[1].text == "d" &&
                           fields[3].text == "p" && std::ranges::all_of(fields, is_text);
  accept(is_complete ? Entry::parse(fields[2].text, std::move(fields[4].text)) : nullptr);
}

void StreamReader::accept(std::unique_ptr<Entry> entry) {
  if (entry) {
    largest_entry_ = std::max(largest_entry_, entry->memory_bytes());
    if (entry->header().sender == setup_.own_sender) {
      if (is_marker(*entry)) setup_.on_entry(std::move(entry));
      return;
    }
    const SequenceTracker::Order order = sequences_.check(entry->header());
    if (order == SequenceTracker::Order::kDuplicate || order == SequenceTracker::Order::kEarly)
      return;
    if (order == SequenceTracker::Order::kAfterGap) {
      setup_.on_gap("some of what another broker sent never came");
      setup_.on_loss(entry->header().sender);
    }
  }
  if (!entry || !entry->is_valid(setup_.max_payload, setup_.are_properties)) {
    setup_.on_gap("an entry of the stream is damaged, or beyond this broker's --max-payload");
  } else {
    setup_.on_entry(std::move(entry));
  }
}

}  // namespace holler::cluster
