#include "broker/cluster/bridge.h"

#include <event2/util.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "broker/cluster/control.h"
#include "broker/core/text/text.h"

namespace holler::cluster {
namespace {

// A longer queue would only add latency.
constexpr std::size_t kMaxOutgoingBytes = 4 * core::kMiB;
constexpr std::size_t kMaxInboxBytes = 2 * core::kMiB;
constexpr core::Duration kFirstRetryDelay{25};
constexpr core::Duration kMaxRetryDelay{1000};
constexpr int kTicksPerLinkCheck = 2;
constexpr core::Duration kHeartbeatInterval{1000};
constexpr core::Duration kLateHeartbeat{1500};
constexpr core::Duration kMaxGoodbyeWait{1000};
constexpr core::Duration kMinSilence = 3 * kHeartbeatInterval;
// The longest that it takes to find the other brokers, if one of them dies meanwhile.
constexpr core::Duration kMaxDiscovery = 2 * kMinSilence;

using PeerEventKind = engine::PeerEvent::Kind;

core::Duration tick_interval(const Settings& settings) {
  return settings.timeout / ValkeyConnection::kTicksPerTimeout;
}

}  // namespace

Bridge::Bridge(Setup setup)
    : setup_(std::move(setup)),
      broker_id_(setup_.broker_id),
      pause_level_(std::min(kMaxOutgoingBytes, setup_.limits.cluster_outgoing_share() / 2)),
      inbox_capacity_(std::min(kMaxInboxBytes, setup_.limits.cluster_incoming_share() / 2)),
      tls_(setup_.settings.server.value().secure
               ? std::make_unique<net::TlsContext>(tls_config(setup_.settings))
               : nullptr),
      connection_setup_{{setup_.settings.server.value(), tls_.get(), setup_.settings.timeout},
                        setup_.limits.max_payload + kMaxDescriptionSize,
                        [this](const std::string& reason) {
                          if (!failure_) failure_ = reason;
                        }},
      tick_timer_(loop_, [this] { tick(); }),
      retry_timer_(loop_, [this] { connect(); }),
      heartbeat_timer_(loop_, [this] { send_heartbeat(); }),
      writer_({broker_id_, setup_.settings.max_stream_bytes, 4 * setup_.limits.max_payload,
               [this](StreamId id) { on_joined(id); },
               [this](StreamId at, std::size_t bytes, bool is_read_back) {
                 reader_.on_own_append(at, bytes, is_read_back);
               },
               [this](StreamId id, Clock::time_point sent) {
                 if (!unread_heartbeat_) unread_heartbeat_ = {id, sent};
                 // From here on, the other brokers will notice if this one dies.
                 if (connected_) end_first_attempt();
               },
               [this](std::string_view policy) { warn_of_eviction(policy); }, setup_.reply_key}),
      reader_(loop_,
              {broker_id_, setup_.limits.max_payload, setup_.settings.are_properties,
               kTicksPerLinkCheck * tick_interval(setup_.settings), [this] { on_connected(); },
               [this](std::shared_ptr<const Entry> entry) { on_entry(std::move(entry)); },
               [this](std::string_view cause) { add_gap(cause); },
               [this](std::uint64_t sender) { on_loss(sender); }}),
      packets_(broker_id_),
      waker_(loop_),
      inboxes_(setup_.shards),
      thread_([this] { run(); }) {
  first_attempt_.get_future().wait_for(setup_.settings.timeout);
  if (connected_) setup_.engine.await_cluster(kMaxDiscovery);
  is_serving_ = true;
}

Bridge::~Bridge() {
  setup_.engine.set_transport(nullptr);
  stopping_ = true;
  waker_.wake();
}

void Bridge::stop_serving() {
  is_serving_ = false;
  waker_.wake();
}

void Bridge::send(std::vector<engine::PeerPacket> packets) {
  std::vector<OutgoingEntry> entries;
  for (const engine::PeerPacket& packet : packets) write_pieces(packet, entries);
  submit(std::move(entries));
}

// Well above the level at which publishers are paused, so that live messages cannot starve jobs.
bool Bridge::is_congested() const { return outgoing_bytes_ > pause_level_ + pause_level_ / 2; }

bool Bridge::has_overdue_peer() const {
  return peers_.has_overdue(Clock::now() - (kMinSilence - kHeartbeatInterval));
}

void Bridge::set_status(session::BrokerStatus status) {
  const std::scoped_lock lock(mutex_);
  if (status.name != status_.name || status.state != status_.state) is_status_new_ = true;
  status_ = std::move(status);
  if (is_status_new_) waker_.wake();
}

void Bridge::submit(std::vector<OutgoingEntry> entries) {
  std::size_t bytes = 0;
  for (const OutgoingEntry& outgoing : entries) bytes += outgoing.memory_bytes();
  outgoing_bytes_ += bytes;
  std::unique_lock lock(mutex_);
  const bool was_woken = !submitted_.empty();
  std::ranges::move(entries, std::back_inserter(submitted_));
  lock.unlock();
  if (!was_woken) waker_.wake();
}

bool Bridge::is_full(std::size_t unsubmitted) const {
  return outgoing_bytes_ + unsubmitted >
         (connected_ ? pause_level_ : setup_.limits.cluster_outgoing_share());
}

void Bridge::take_entries(std::size_t shard, Entries& entries) {
  Inbox& inbox = inboxes_[shard];
  if (!entries.empty() || !inbox.has_entries) return;
  const std::scoped_lock lock(mutex_);
  entries.swap(inbox.entries);
  inbox.has_entries = false;
}

void Bridge::mark_routed(std::size_t shard, const Entry& entry) {
  const std::size_t before = inboxes_[shard].bytes.fetch_sub(entry.memory_bytes());
  if (before > inbox_capacity_ && before - entry.memory_bytes() <= inbox_capacity_) waker_.wake();
}

void Bridge::run() {
  setup_.engine.set_transport(this);
  connect();
  tick();
  while (!stopping_) run_iteration();

  const Clock::time_point deadline = Clock::now() + setup_.settings.timeout;
  take_submitted();
  writer_.add_uncounted(write_goodbye());
  has_said_goodbye_ = true;
  if (retry_timer_.running()) retry_timer_.start(core::Duration(0));
  while (outgoing_bytes_ > 0 && Clock::now() < deadline) run_iteration();
  // Without the goodbye the others report a gap, which is not worth a long wait.
  const Clock::time_point goodbye_deadline = std::min(deadline, Clock::now() + kMaxGoodbyeWait);
  heartbeat_timer_.start(kMaxGoodbyeWait);
  while (has_joined_ && !writer_.is_idle() && Clock::now() < goodbye_deadline) run_iteration();
  if (outgoing_bytes_ > 0) {
    setup_.warn(
        "stopping with messages that Valkey has not confirmed; the other brokers may never "
        "get them");
  }
  disconnect();
}

void Bridge::run_iteration() {
  loop_.poll(/*wait=*/!loop_.has_output());
  if (failure_) report_outage();
  take_submitted();
  if (is_status_new_ && connected_) send_heartbeat();
  check_peers();
  distribute_entries();
  loop_.flush();
  if (failure_) {
    report_outage();
    distribute_entries();
  }
}

void Bridge::take_submitted() {
  std::vector<OutgoingEntry> entries;
  {
    const std::scoped_lock lock(mutex_);
    entries.swap(submitted_);
  }
  for (OutgoingEntry& outgoing : entries) {
    writer_bytes_ += outgoing.memory_bytes();
    writer_.add(std::move(outgoing));
  }
  // The last eighth of the share is for entries that shards are still building or submitting.
  const std::size_t capacity = setup_.limits.cluster_outgoing_share() / 8 * 7;
  if (!connected_ && writer_.drop_oldest(capacity) && !std::exchange(has_dropped_, true)) {
    setup_.warn(
        fmt::format("{} of messages wait for Valkey, so the oldest are dropped; other brokers will "
                    "report a gap",
                    core::format_size(capacity / core::kKiB * core::kKiB)));
  }
  const std::size_t released =
      std::exchange(writer_bytes_, writer_.memory_bytes()) - writer_.memory_bytes();
  // A shard that paused because of unsubmitted bytes checks again when it submits them.
  if (released > 0 && outgoing_bytes_.fetch_sub(released) > pause_level_ && !is_full(0)) {
    setup_.wake_shards();
  }
}

void Bridge::connect() {
  if (const std::string error = tls_ ? tls_->renew().new_error : ""; !error.empty()) {
    setup_.warn("the files for TLS to Valkey have changed, but the old ones stay in force: " +
                error);
  }
  read_connection_.emplace(loop_, connection_setup_, [this](RespValue& value) {
    if (!failure_) reader_.on_reply(value);
  });
  writer_.attach(
      write_connection_.emplace(loop_, connection_setup_, [this](const RespValue& value) {
        if (!failure_) writer_.on_reply(value);
      }));
}

void Bridge::end_first_attempt() {
  if (!std::exchange(has_attempted_, true)) first_attempt_.set_value();
}

void Bridge::on_joined(StreamId id) {
  // After an outage, the others may just be slower to come back.
  has_created_stream_ = !has_attempted_ && id.index == 1;
  if (!std::exchange(has_joined_, true) && is_serving_) {
    add_gap("this broker had clients before it first reached Valkey");
  }
  if (read_connection_) reader_.attach(*read_connection_, id);
}

void Bridge::on_connected() {
  connected_ = true;
  peer_events_.push_back(
      {has_created_stream_ ? PeerEventKind::kConnectedAsFirst : PeerEventKind::kConnected});
  send_heartbeat();
  has_dropped_ = false;
  reported_failure_.clear();
  setup_.inform("joined the cluster at " + connection_setup_.target.server.address());
}

void Bridge::on_entry(std::shared_ptr<const Entry> entry) {
  const std::uint64_t sender = entry->header().sender;
  if (sender == broker_id_) {
    add_entry(std::move(entry));
    return;
  }
  // A new broker needs to know of this one, and of its reply key, at once.
  bool is_new = setup_.learn_reply_key(sender, entry->reply_key());
  if (auto status = read_heartbeat(*entry)) {
    const bool is_draining = status->state == session::BrokerStatus::State::kDraining;
    peer_events_.push_back(
        {is_draining ? PeerEventKind::kDraining : PeerEventKind::kServing, sender});
    is_new |= peers_.on_heartbeat(std::move(*status), Clock::now());
  } else if (is_goodbye(*entry)) {
    peers_.on_goodbye(sender);
    peer_events_.push_back({PeerEventKind::kStopped, sender});
  } else {
    is_new |= peers_.on_other_entry(sender, Clock::now());
  }
  if (is_new) is_status_new_ = true;
  if (is_piece(*entry)) {
    if (auto packet = packets_.add(*entry))
      peer_events_.push_back({PeerEventKind::kPacket, sender, std::move(*packet)});
  } else if (entry->batch_count() > 0 || is_question_or_reply(*entry) || is_marker(*entry)) {
    add_entry(std::move(entry));
  }
}

void Bridge::on_loss(std::uint64_t sender) {
  packets_.forget(sender);
  peer_events_.push_back({PeerEventKind::kPacketsLost, sender});
}

void Bridge::send_heartbeat() {
  heartbeat_timer_.start(kHeartbeatInterval);
  if (!connected_ || has_said_goodbye_ || writer_.awaits_heartbeat()) return;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_heartbeat_, now) > kLateHeartbeat) peers_.restart_clocks(now);
  const std::scoped_lock lock(mutex_);
  is_status_new_ = false;
  writer_.add_heartbeat(write_heartbeat(status_));
}

// Silence is judged only once the reader has passed this broker's own heartbeat, and by the time at
// which that was sent. So no other broker is blamed for a delay of this one, or of Valkey.
void Bridge::check_peers() {
  if (!unread_heartbeat_ || !connected_ || !reader_.has_read(unread_heartbeat_->first)) return;
  const core::Duration limit = std::max(setup_.settings.timeout, kMinSilence);
  for (const session::BrokerStatus& peer : peers_.mark_silent(unread_heartbeat_->second - limit)) {
    packets_.forget(peer.id);
    peer_events_.push_back({PeerEventKind::kSilent, peer.id});
    const std::string name = peer.name.empty() ? std::to_string(peer.id) : peer.name;
    setup_.warn(fmt::format("the broker {} has fallen silent; it has died, or is cut off", name));
    add_gap("another broker may have confirmed messages that it never passed on");
  }
  // It may have confirmed more after the first gap, and clients that subscribed since got no gap.
  if (peers_.forget_dead(Clock::now()))
    add_gap("a broker that fell silent has died, and may have confirmed more meanwhile");
  unread_heartbeat_.reset();
}

void Bridge::warn_of_eviction(std::string_view policy) {
  if (std::exchange(reported_policy_, policy) == policy) return;
  setup_.warn(
      fmt::format("Valkey's maxmemory-policy is {}, so when it is full it evicts the whole stream, "
                  "and all subscribers get a gap; set it to noeviction",
                  core::quote(policy)));
}

// Both connections are replaced together, so that they always lead to the same server.
void Bridge::disconnect() {
  if (connected_.exchange(false)) peer_events_.push_back({PeerEventKind::kDisconnected});
  unread_heartbeat_.reset();
  writer_.detach();
  reader_.detach();
  if (write_connection_) write_connection_->abort();
  if (read_connection_) read_connection_->abort();
  do {
    loop_.flush();
  } while (loop_.has_output());
  write_connection_.reset();
  read_connection_.reset();
}

void Bridge::report_outage() {
  disconnect();
  const std::string reason = std::exchange(failure_, {}).value_or("");
  if (reason != std::exchange(reported_failure_, reason)) {
    setup_.warn(
        fmt::format("cut off from the cluster at {}: {}; serving local clients, and trying again",
                    connection_setup_.target.server.address(), reason));
  }
  if (reason.find("OOM command") != std::string::npos && writer_.halve_stream_cap()) {
    setup_.warn(
        fmt::format("Valkey is out of memory, so the stream is now capped at {}; raise its "
                    "maxmemory, or lower --cluster-backlog",
                    core::format_size(writer_.stream_cap())));
  }
  retry_delay_ = std::clamp(2 * retry_delay_, kFirstRetryDelay, kMaxRetryDelay);
  retry_timer_.start(retry_delay_);
  setup_.wake_shards();
  end_first_attempt();
}

void Bridge::tick() {
  tick_timer_.start(tick_interval(setup_.settings));
  if (write_connection_) write_connection_->tick();
  if (read_connection_) read_connection_->tick();
  if (++ticks_ % kTicksPerLinkCheck != 0 || !connected_) return;
  retry_delay_ = {};
  // With a short timeout, a broken connection must show sooner than the next heartbeat.
  if (setup_.settings.timeout < kMinSilence) send_heartbeat();
}

void Bridge::add_entry(std::shared_ptr<const Entry> entry) {
  if (is_serving_ && !stopping_) received_.push_back(std::move(entry));
}

void Bridge::add_gap(std::string_view cause) {
  if (!received_.empty() && received_.back() == nullptr) return;
  ++gaps_;
  add_entry(nullptr);
  if (Clock::now() < next_gap_warning_) return;
  next_gap_warning_ = Clock::now() + std::chrono::seconds(10);
  setup_.warn(fmt::format("messages from other brokers may have been missed: {}", cause));
}

void Bridge::distribute_entries() {
  if (!peer_events_.empty()) setup_.engine.receive(peer_events_);
  if (!received_.empty()) {
    std::size_t bytes = 0;
    for (const auto& entry : received_) bytes += entry ? entry->memory_bytes() : 0;
    bool were_shards_woken = true;
    {
      const std::scoped_lock lock(mutex_);
      for (Inbox& inbox : inboxes_) {
        inbox.bytes += bytes;
        inbox.entries.insert(inbox.entries.end(), received_.begin(), received_.end());
        were_shards_woken &= inbox.has_entries.exchange(true);
      }
    }
    received_.clear();
    if (!were_shards_woken) setup_.wake_shards();
  }
  if (!read_connection_) return;
  read_connection_->set_paused(is_serving_ &&
                               std::ranges::any_of(inboxes_, [&](const Inbox& inbox) {
                                 return inbox.bytes > inbox_capacity_;
                               }));
}

}  // namespace holler::cluster
