#include "broker/cluster/stream_writer.h"

#include <event2/util.h>

#include <algorithm>

namespace holler::cluster {
namespace {

constexpr std::size_t kAppendWindow = 2 * core::kMiB;
constexpr std::size_t kEntryOverhead = 64;
constexpr std::size_t kTrimsPerCap = 16;

// Valkey takes an id from its clock, unless the last id is later; then it adds one to that. So in a
// stream that starts far in the future, ids are consecutive, and a skipped id means a lost entry.
// The appended entry holds the server's run_id, so that readers notice a restart or a failover.
constexpr std::uint64_t kFirstEpoch = 1'000'000'000'000'000;
constexpr std::string_view kJoinScript = R"(
local run = redis.call('INFO', 'server'):match('run_id:(%w+)')
local id = redis.call('XADD', KEYS[1], '*', 'joined', run)
if #id:match('%d+') < 16 then id = redis.call('XADD', KEYS[1], ARGV[1], 'joined', run) end
return id)";

// Valkey caps a stream only by its number of entries, whose sizes vary too much for that.
constexpr std::string_view kTrimScript = R"(
local length = redis.call('XLEN', KEYS[1])
while length > 1 and redis.call('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', 0) > tonumber(ARGV[1]) do
  length = math.floor(length * 7 / 8)
  redis.call('XTRIM', KEYS[1], 'MAXLEN', length)
end
return length)";

// The stream has no expiry, so only these policies can evict it.
constexpr std::string_view kEvictingPolicy = "allkeys-";
constexpr std::string_view kPolicyScript = R"(
local memory = redis.call('INFO', 'memory')
if memory:match('\nmaxmemory:(%d+)') == '0' then return 0 end
return memory:match('maxmemory_policy:(allkeys%-%a+)') or 0)";

StreamId start_of_new_stream() {
  std::uint64_t random = 0;
  evutil_secure_rng_get_bytes(&random, sizeof(random));
  return {kFirstEpoch + random % kFirstEpoch, 1};
}

}  // namespace

StreamWriter::StreamWriter(Setup setup) : setup_(std::move(setup)) {
  setup_.stream_cap = std::max(setup_.stream_cap, setup_.min_stream_cap);
}

void StreamWriter::attach(ValkeyConnection& connection) {
  connection_ = &connection;
  connection.send_command({"EVAL", kPolicyScript, "0"});
  trim();
  connection.send_command({"EVAL", kJoinScript, "1", kStreamKey, start_of_new_stream().text()});
}

void StreamWriter::detach() {
  connection_ = nullptr;
  last_id_.reset();
  sent_count_ = sent_bytes_ = 0;
}

void StreamWriter::trim() {
  bytes_since_trim_ = 0;
  connection_->send_command(
      {"EVAL", kTrimScript, "1", kStreamKey, std::to_string(setup_.stream_cap)});
}

bool StreamWriter::halve_stream_cap() {
  const std::size_t half = std::max(setup_.stream_cap / 2, setup_.min_stream_cap);
  return std::exchange(setup_.stream_cap, half) != half;
}

void StreamWriter::on_reply(const RespValue& reply) {
  if (reply.kind == RespValue::Kind::kNumber) return;  // The reply to a script.
  if (reply.text.starts_with(kEvictingPolicy)) {
    setup_.on_evicting_server(reply.text);
    return;
  }
  const auto id = StreamId::parse(reply.text);
  if (!id || (last_id_ &&
              (sent_count_ == 0 || id->epoch != last_id_->epoch || id->index <= last_id_->index))) {
    connection_->fail("the stream has been emptied or replaced");
    return;
  }
  if (std::exchange(last_id_, id)) {
    const std::size_t bytes = unconfirmed_.front().bytes;
    const bool is_read_back = unconfirmed_.front().outgoing.is_read_back;
    --sent_count_;
    sent_bytes_ -= bytes;
    if (unconfirmed_.front().header.number == heartbeat_number_)
      setup_.on_heartbeat(*id, heartbeat_added_);
    pop();
    setup_.on_appended(*id, bytes, is_read_back);
  } else {
    setup_.on_joined(*id);
  }
  send_more();
}

void StreamWriter::add(OutgoingEntry outgoing) {
  const std::size_t bytes = outgoing.memory_bytes();
  memory_bytes_ += bytes;
  unconfirmed_.push_back({{setup_.sender, ++last_number_}, std::move(outgoing), bytes});
  send_more();
}

void StreamWriter::add_uncounted(OutgoingEntry outgoing) {
  unconfirmed_.push_back({{setup_.sender, ++last_number_}, std::move(outgoing), 0});
  send_more();
}

void StreamWriter::add_heartbeat(OutgoingEntry heartbeat) {
  heartbeat_number_ = last_number_ + 1;
  heartbeat_added_ = Clock::now();
  add_uncounted(std::move(heartbeat));
}

void StreamWriter::send_more() {
  while (last_id_ && sent_count_ < unconfirmed_.size() && sent_bytes_ < kAppendWindow) {
    auto& [header, outgoing, bytes] = unconfirmed_[sent_count_];
    header.unconfirmed_before = sent_count_++;
    sent_bytes_ += bytes;
    connection_->send_command({"XADD", kStreamKey, "NOMKSTREAM", "*", "d",
                               outgoing.description(header, setup_.reply_key), "p",
                               outgoing.payloads});
    bytes_since_trim_ +=
        kEntryOverhead + outgoing.encoded_description.size() + outgoing.payloads.size();
    if (bytes_since_trim_ >= setup_.stream_cap / kTrimsPerCap) trim();
  }
}

bool StreamWriter::drop_oldest(std::size_t capacity) {
  const std::size_t before = memory_bytes_;
  while (sent_count_ == 0 && memory_bytes_ > capacity && unconfirmed_.size() > 1) {
    pop();
    unconfirmed_.front().header.follows_loss = true;
  }
  return memory_bytes_ < before;
}

void StreamWriter::pop() {
  if (unconfirmed_.front().header.number == heartbeat_number_) heartbeat_number_ = 0;
  memory_bytes_ -= unconfirmed_.front().bytes;
  unconfirmed_.pop_front();
}

}  // namespace holler::cluster
