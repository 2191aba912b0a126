#include "broker/cluster/appender.h"

#include <event2/util.h>

#include <algorithm>

namespace holler::cluster {
namespace {

constexpr std::size_t kAppendWindow = 2 * core::kMiB;
constexpr std::size_t kEntryOverhead = 64;
constexpr std::size_t kTrimsPerCap = 16;

// Valkey makes an id from its clock unless the last id is later, and then it counts on from that.
// So in a stream that starts far in the future, ids have no holes but where entries are missing.
// The entry names the server's run, so that readers see where another run took the stream over.
constexpr std::uint64_t kFirstEpoch = 1'000'000'000'000'000;
constexpr std::string_view kJoinScript = R"(
local run = redis.call('INFO', 'server'):match('run_id:(%w+)')
local id = redis.call('XADD', KEYS[1], '*', 'joined', run)
if #id:match('%d+') < 16 then id = redis.call('XADD', KEYS[1], ARGV[1], 'joined', run) end
return id)";

// Valkey itself caps only the number of entries, and they differ in size a hundred thousandfold.
constexpr std::string_view kTrimScript = R"(
local length = redis.call('XLEN', KEYS[1])
while length > 1 and redis.call('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', 0) > tonumber(ARGV[1]) do
  length = math.floor(length * 7 / 8)
  redis.call('XTRIM', KEYS[1], 'MAXLEN', length)
end
return length)";

Position start_of_new_stream() {
  std::uint64_t random = 0;
  evutil_secure_rng_get_bytes(&random, sizeof(random));
  return {kFirstEpoch + random % kFirstEpoch, 1};
}

}  // namespace

Appender::Appender(Setup setup) : setup_(std::move(setup)) {
  setup_.stream_cap = std::max(setup_.stream_cap, setup_.least_stream_cap);
}

void Appender::attach(Link& link) {
  link_ = &link;
  trim();
  link.ask({"EVAL", kJoinScript, "1", kStreamKey, start_of_new_stream().id()});
}

void Appender::detach() {
  link_ = nullptr;
  last_.reset();
  sent_ = sent_weight_ = 0;
}

void Appender::trim() {
  untrimmed_ = 0;
  link_->ask({"EVAL", kTrimScript, "1", kStreamKey, std::to_string(setup_.stream_cap)});
}

bool Appender::halve_stream_cap() {
  const std::size_t half = std::max(setup_.stream_cap / 2, setup_.least_stream_cap);
  return std::exchange(setup_.stream_cap, half) != half;
}

void Appender::take(const Value& reply) {
  if (reply.kind == Value::Kind::kNumber) return;  // Of a trim.
  const auto position = Position::parse(reply.text);
  if (!position || (last_ && (sent_ == 0 || position->epoch != last_->epoch ||
                              position->index <= last_->index))) {
    link_->fail("the stream has been emptied or replaced");
    return;
  }
  if (std::exchange(last_, position)) {
    const std::size_t weight = waiting_.front().weight;
    --sent_;
    sent_weight_ -= weight;
    pop();
    setup_.on_appended(*position, weight);
  } else {
    setup_.on_joined(*position);
  }
  send_more();
}

void Appender::add(Draft draft) {
  const std::size_t weight = draft.batches.empty() ? 0 : draft.weight();
  weight_ += weight;
  waiting_.push_back({{setup_.sender, ++last_number_}, std::move(draft), weight});
  send_more();
}

void Appender::probe() {
  if (last_ && waiting_.empty()) add({});
}

void Appender::send_more() {
  while (last_ && sent_ < waiting_.size() && sent_weight_ < kAppendWindow) {
    const auto& [stamp, draft, weight] = waiting_[sent_++];
    sent_weight_ += weight;
    link_->ask({"XADD", kStreamKey, "NOMKSTREAM", "*", "d",
                draft.description(stamp, setup_.reply_key), "p", draft.payloads});
    untrimmed_ += kEntryOverhead + draft.batches.size() + draft.payloads.size();
    if (untrimmed_ >= setup_.stream_cap / kTrimsPerCap) trim();
  }
}

bool Appender::shed(std::size_t capacity) {
  const std::size_t before = weight_;
  while (sent_ == 0 && weight_ > capacity && waiting_.size() > 1) {
    pop();
    waiting_.front().stamp.follows_loss = true;
  }
  return weight_ < before;
}

void Appender::pop() {
  weight_ -= waiting_.front().weight;
  waiting_.pop_front();
}

}  // namespace holler::cluster
