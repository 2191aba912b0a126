#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/net/heartbeat.h"
#include "broker/protocols/frame/tally.h"
#include "broker/server/client.h"
#include "proto/codec.h"
#include "proto/hello_sniffer.h"
#include "proto/splitter.h"

namespace holler::frame {

// What the sessions of one shard share.
struct Commons {
  v1::ClientFrame frame;
  std::size_t bytes_since_fresh = 0;
  std::size_t publishers = 0;
};

// Runs a connection's frames. session.cpp has the handshake, credit and the window,
// topic_frames.cpp publishing and subscribing, and storage_frames.cpp queues and history.
class Session final : public server::Client {
 public:
  Session(server::Shard& shard, net::Stream stream,
          const std::shared_ptr<std::vector<Commons>>& all);
  ~Session() override { commons_->publishers -= has_published_ ? 1 : 0; }

 private:
  static constexpr Protocol kProtocol{"frames", Pacing::kByCredit};

  // A message within a Publish, or a job within a Settle.
  struct Place {
    int batch = 0;
    int message = 0;
    std::size_t offset = 0;
  };
  // A frame that waits for an earlier one's answer, or that is too much work for one turn.
  struct Suspended {
    v1::ClientFrame frame;
    std::optional<Place> next;  // Nothing if it has not begun.
    std::size_t size = 0;
  };

  std::size_t consume(std::string_view input) override;
  void on_end_of_input() override;
  void on_released() override { grant_credit(); }
  void on_login(const core::Refusal& refusal) override;
  void write_revoked(std::string_view pattern, core::Tag tag) override;
  void on_closing(bool discard_backlog) override;
  void on_leave() override;
  std::size_t write_delivery(core::Delivery& delivery, core::Tag tag) override;
  std::size_t write_reply(std::uint64_t request, const core::Message& reply) override;
  void write_request_failure(std::uint64_t request, const core::Error& error) override {
    answer(request, error);
  }
  std::size_t write_job(const engine::JobDelivery& job) override;
  void write_queue_gone(const engine::ConsumerEnded& consumer) override;
  void write_gap(std::string_view pattern, core::Tag tag) override;
  void write_farewell(const core::Error& error) override;

  void refuse_protocol();
  core::Refusal handle(const wire::Splitter::Event& event);
  core::Refusal dispatch(v1::ClientFrame& frame);
  bool depends_on_unanswered(const v1::ClientFrame& frame) const;
  void suspend(v1::ClientFrame& frame, std::optional<Place> next);
  void continue_suspended();
  core::Refusal greet(const v1::Hello& hello);
  void begin_items(v1::ClientFrame& frame);
  void run(const v1::Request& frame);
  void run(const v1::Subscribe& frame);
  void run(const v1::Unsubscribe& frame);
  void run(const v1::ListTopics& frame);
  void run(const v1::GetStats& frame);
  void run(const v1::Consume& frame);
  void run(const v1::DeclareQueue& frame);
  void run(const v1::ManageQueue& frame);
  void run(const v1::ListQueues& frame);
  void run(const v1::Keep& frame);
  void run(const v1::Forget& frame);
  void run(const v1::ReadBackup& frame);

  // These return false if the client's turn ended before they were done.
  bool continue_items(const v1::ClientFrame& frame, Place& next);
  bool continue_settle(const v1::Settle& frame, Place& next);
  bool continue_publish(const v1::Publish& frame, Place& next);
  bool publish_batch(const v1::Batch& batch, Place& next, Tally& tally);
  void count(const server::Receipt& receipt, Tally& tally);
  void write_finished_tallies();
  bool claim_number(std::uint64_t id, core::Tag tag);
  void replay(const v1::Subscribe& frame);
  void cancel(const v1::Unsubscribe& frame);
  void write_end(core::Tag tag, bool denied = false);
  // Answers with whatever the engine found.
  void ask(std::uint64_t id, engine::Order order);
  // The same for an order that changes which topics are stored.
  void change_routes(std::uint64_t id, engine::Order order);
  void write_answer(std::uint64_t id, const engine::Answer& answer);

  void grant_credit();
  void send_within_window(std::string_view head, const core::Block& body);
  std::size_t write_within_window(const v1::ServerFrame& frame);
  void open_window(std::int64_t bytes);
  void answer(std::uint64_t id, const core::Refusal& refusal);
  std::size_t write(const v1::ServerFrame& frame);
  std::size_t max_frame() const { return settings().limits.max_payload + wire::kFrameAllowance; }

  std::shared_ptr<Commons> commons_;
  wire::Splitter splitter_;
  wire::HelloSniffer sniffer_;
  std::unique_ptr<net::Timer> hello_deadline_;  // Null once greeted.
  std::unique_ptr<net::Heartbeat> heartbeat_;
  std::map<core::Tag, std::string_view> patterns_;
  std::map<core::Tag, std::string> queues_;
  // Storage has yet to say whether these begin, or that they have ended.
  std::set<core::Tag> undecided_;
  std::list<Tally> tallies_;
  std::unique_ptr<Suspended> suspended_;
  net::Outbox withheld_;
  std::int64_t credit_ = 0;
  std::int64_t window_ = 0;
  std::uint32_t heartbeat_ms_ = 0;
  std::uint32_t unanswered_route_changes_ = 0;
  bool has_published_ = false;
};

}  // namespace holler::frame
