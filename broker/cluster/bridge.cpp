#include "broker/cluster/bridge.h"

#include <event2/util.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <stdexcept>

namespace holler::cluster {
namespace {

// More would only add to the delay.
constexpr std::size_t kMostWaiting = 4 * core::kMiB;
constexpr std::size_t kMostUnfinished = 2 * core::kMiB;
constexpr core::Duration kFirstRetry{25};
constexpr core::Duration kLongestRetry{1000};
constexpr int kTicksPerProbe = 2;

std::uint64_t random_id() {
  std::uint64_t id = 0;
  evutil_secure_rng_get_bytes(&id, sizeof(id));
  return id;
}

core::Duration tick_of(const Settings& settings) {
  return settings.timeout / Link::kTicksPerTimeout;
}

}  // namespace

Bridge::Bridge(Setup setup)
    : setup_(std::move(setup)),
      id_(random_id()),
      pause_level_(std::min(kMostWaiting, setup_.limits.cluster_outgoing_share() / 2)),
      inbox_capacity_(std::min(kMostUnfinished, setup_.limits.cluster_incoming_share() / 2)),
      tls_(setup_.settings.server.value().secure ? std::make_unique<ClientTls>(setup_.settings)
                                                 : nullptr),
      link_setup_{{setup_.settings.server.value(), tls_.get(), setup_.settings.timeout},
                  setup_.limits.max_payload + kLargestDescription,
                  [this](const std::string& reason) {
                    if (!failure_) failure_ = reason;
                  }},
      ticker_(loop_, [this] { tick(); }),
      retry_(loop_, [this] { connect(); }),
      appender_({id_, setup_.settings.backlog, 4 * setup_.limits.max_payload,
                 [this](Position position) { on_joined(position); },
                 [this](Position at, std::size_t bytes) { follower_.note_own(at, bytes); },
                 setup_.reply_key}),
      follower_(loop_, {id_, setup_.limits.max_payload, setup_.settings.are_properties,
                        kTicksPerProbe * tick_of(setup_.settings), [this] { on_connected(); },
                        [this](std::shared_ptr<const Entry> entry) { on_entry(std::move(entry)); },
                        [this](std::string_view cause) { add_gap(cause); }}),
      waker_(loop_),
      inboxes_(setup_.shards),
      thread_([this] { run(); }) {
  std::unique_lock lock(mutex_);
  attempted_.wait_for(lock, setup_.settings.timeout, [this] { return has_attempted_; });
  is_serving_ = true;
}

Bridge::~Bridge() {
  stopping_ = true;
  waker_.ring();
}

void Bridge::submit(std::vector<Draft> drafts) {
  std::size_t weight = 0;
  for (const Draft& draft : drafts) weight += draft.weight();
  waiting_ += weight;
  std::unique_lock lock(mutex_);
  const bool has_rung = !submitted_.empty();
  std::ranges::move(drafts, std::back_inserter(submitted_));
  lock.unlock();
  if (!has_rung) waker_.ring();
}

bool Bridge::is_full(std::size_t unsubmitted) const {
  return waiting_ + unsubmitted >
         (connected_ ? pause_level_ : setup_.limits.cluster_outgoing_share());
}

void Bridge::take_news(std::size_t shard, News& news) {
  Inbox& inbox = inboxes_[shard];
  if (!news.empty() || !inbox.has_news) return;
  const std::scoped_lock lock(mutex_);
  news.swap(inbox.news);
  inbox.has_news = false;
}

void Bridge::finish(std::size_t shard, const Entry& entry) {
  const std::size_t before = inboxes_[shard].weight.fetch_sub(entry.weight());
  if (before > inbox_capacity_ && before - entry.weight() <= inbox_capacity_) waker_.ring();
}

void Bridge::run() {
  connect();
  tick();
  while (!stopping_) take_turn();

  const Clock::time_point deadline = Clock::now() + setup_.settings.timeout;
  while (waiting_ > 0 && Clock::now() < deadline) take_turn();
  if (waiting_ > 0) {
    setup_.warn(
        "stopping with messages that Valkey has not confirmed; the other brokers may never "
        "get them");
  }
  disconnect();
}

void Bridge::take_turn() {
  loop_.poll(/*wait=*/!loop_.has_output());
  if (failure_) report_outage();
  take_drafts();
  hand_out_news();
  loop_.flush();
  if (failure_) report_outage();
}

void Bridge::take_drafts() {
  std::vector<Draft> drafts;
  {
    const std::scoped_lock lock(mutex_);
    drafts.swap(submitted_);
  }
  for (Draft& draft : drafts) {
    counted_weight_ += draft.weight();
    appender_.add(std::move(draft));
  }
  // What is left of the share is for drafts on their way here.
  const std::size_t capacity = setup_.limits.cluster_outgoing_share() / 8 * 7;
  if (!connected_ && appender_.shed(capacity) && !std::exchange(has_shed_, true)) {
    setup_.warn(
        fmt::format("{} of messages wait for Valkey, so the oldest are dropped; other brokers will "
                    "report a gap",
                    core::format_size(capacity / core::kKiB * core::kKiB)));
  }
  const std::size_t gone = std::exchange(counted_weight_, appender_.weight()) - appender_.weight();
  // A shard also counts what it has not submitted, but looks again once it has.
  if (gone > 0 && waiting_.fetch_sub(gone) > pause_level_ && !is_full(0)) setup_.wake_shards();
}

void Bridge::renew_tls() {
  try {
    tls_->renew();
    reported_tls_failure_.clear();
  } catch (const std::runtime_error& error) {
    if (std::exchange(reported_tls_failure_, error.what()) == error.what()) return;
    setup_.warn(
        fmt::format("the files for TLS to Valkey have changed, but the old ones stay in force: {}",
                    error.what()));
  }
}

void Bridge::connect() {
  if (tls_) renew_tls();
  reading_.emplace(loop_, link_setup_, [this](Value& value) {
    if (!failure_) follower_.take(value);
  });
  appender_.attach(appending_.emplace(loop_, link_setup_, [this](const Value& value) {
    if (!failure_) appender_.take(value);
  }));
}

void Bridge::on_joined(Position position) {
  if (!std::exchange(has_joined_, true)) {
    std::unique_lock lock(mutex_);
    const bool is_late = is_serving_;
    lock.unlock();
    if (is_late) add_gap("this broker had clients before it first reached Valkey");
  }
  if (reading_) follower_.attach(*reading_, position);
}

void Bridge::on_connected() {
  appender_.probe();  // So that the others have its key at once.
  connected_ = true;
  has_shed_ = false;
  reported_failure_.clear();
  setup_.inform("joined the cluster at " + link_setup_.plan.server.address());
  const std::scoped_lock lock(mutex_);
  has_attempted_ = true;
  attempted_.notify_all();
}

void Bridge::on_entry(std::shared_ptr<const Entry> entry) {
  // A newcomer needs this broker's key before it answers a request from a queue.
  if (setup_.learn_reply_key(entry->stamp().sender, entry->reply_key())) appender_.probe();
  if (entry->batch_count() > 0) add_news(std::move(entry));
}

// Both links go together, so that both lead to the same server.
void Bridge::disconnect() {
  connected_ = false;
  appender_.detach();
  follower_.detach();
  if (appending_) appending_->abort();
  if (reading_) reading_->abort();
  do {
    loop_.flush();
  } while (loop_.has_output());
  appending_.reset();
  reading_.reset();
}

void Bridge::report_outage() {
  disconnect();
  const std::string reason = std::exchange(failure_, {}).value_or("");
  if (reason != std::exchange(reported_failure_, reason)) {
    setup_.warn(
        fmt::format("cut off from the cluster at {}: {}; serving local clients, and trying again",
                    link_setup_.plan.server.address(), reason));
  }
  if (reason.find("OOM command") != std::string::npos && appender_.halve_stream_cap()) {
    setup_.warn(
        fmt::format("Valkey is out of memory, so the stream is now capped at {}; raise its "
                    "maxmemory, or lower --cluster-backlog",
                    core::format_size(appender_.stream_cap())));
  }
  retry_delay_ = std::clamp(2 * retry_delay_, kFirstRetry, kLongestRetry);
  retry_.start(retry_delay_);
  setup_.wake_shards();
  const std::scoped_lock lock(mutex_);
  has_attempted_ = true;
  attempted_.notify_all();
}

void Bridge::tick() {
  ticker_.start(tick_of(setup_.settings));
  if (appending_) appending_->tick();
  if (reading_) reading_->tick();
  if (++ticks_ % kTicksPerProbe != 0 || !connected_) return;
  appender_.probe();
  retry_delay_ = {};
}

void Bridge::add_news(std::shared_ptr<const Entry> entry) {
  if (!stopping_) fresh_.push_back(std::move(entry));
}

void Bridge::add_gap(std::string_view cause) {
  if (!fresh_.empty() && fresh_.back() == nullptr) return;
  ++gaps_;
  add_news(nullptr);
  if (Clock::now() < next_gap_warning_) return;
  next_gap_warning_ = Clock::now() + std::chrono::seconds(10);
  setup_.warn(fmt::format("messages from other brokers may have been missed: {}", cause));
}

void Bridge::hand_out_news() {
  if (!fresh_.empty()) {
    std::size_t weight = 0;
    for (const auto& entry : fresh_) weight += entry ? entry->weight() : 0;
    bool is_awake = true;
    {
      const std::scoped_lock lock(mutex_);
      for (Inbox& inbox : inboxes_) {
        inbox.weight += weight;
        inbox.news.insert(inbox.news.end(), fresh_.begin(), fresh_.end());
        is_awake &= inbox.has_news.exchange(true);
      }
    }
    fresh_.clear();
    if (!is_awake) setup_.wake_shards();
  }
  if (!reading_) return;
  reading_->set_paused(std::ranges::any_of(
      inboxes_, [&](const Inbox& inbox) { return inbox.weight > inbox_capacity_; }));
}

}  // namespace holler::cluster
