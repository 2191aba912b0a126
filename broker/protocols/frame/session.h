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
#include "broker/session/context.h"
#include "broker/session/session.h"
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
class Session final : public session::Session,
                      private session::MessageSink,
                      private session::ReplySink,
                      private session::JobSink {
 public:
  Session(session::SessionContext& context, Commons& commons);
  ~Session() override { commons_->publishers -= has_published_ ? 1 : 0; }

 private:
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

  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  session::Sinks sinks() override { return {.messages = this, .replies = this, .jobs = this}; }
  void on_resumed() override { grant_credit(); }
  void on_login(const core::Refusal& refusal) override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;
  void on_closing(bool discard_backlog) override;
  void on_closed() override;
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override {
    answer(request, error);
  }
  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& consumer) override;
  void on_gap(const session::Gap& gap) override;
  void write_final_error(const core::Error& error) override;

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
  void count(const session::PublishResult& receipt, Tally& tally);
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
  std::size_t max_frame() const {
    return context_.broker().limits.max_payload + wire::kFrameAllowance;
  }

  session::SessionContext& context_;
  Commons* commons_;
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
