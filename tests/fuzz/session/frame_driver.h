#pragma once

#include "broker/core/topic/topic.h"
#include "proto/codec.h"
#include "proto/splitter.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/session/driver.h"

namespace holler::fuzz {

class FrameDriver : public ProtocolDriver {
 public:
  std::string greeting(Choices& choices) override {
    v1::ClientFrame frame;
    frame.mutable_hello()->set_version(std::string(wire::kVersion));
    frame.mutable_hello()->set_window(choices.below<std::uint32_t>(3) * 50);
    return encode(frame);
  }

  std::string command(Choices& choices) override {
    v1::ClientFrame frame;
    switch (choices.below(16)) {
      case 0:
      case 1:
      case 2:
        fill(numbered(frame.mutable_publish()), choices);
        break;
      case 3:
      case 4:
        fill(numbered(frame.mutable_declare_queue()), choices);
        break;
      case 5:
      case 6:
        fill(numbered(frame.mutable_consume()), choices);
        break;
      case 7:
      case 8:
        fill(numbered(frame.mutable_settle()), choices);
        break;
      case 9:
        fill(numbered(frame.mutable_manage_queue()), choices);
        break;
      case 10:
        fill(numbered(frame.mutable_subscribe()), choices);
        break;
      case 11:
        numbered(frame.mutable_unsubscribe()).set_subscription(choices.below<std::uint32_t>(5));
        break;
      case 12:
        frame.mutable_window()->set_bytes(choices.below<std::uint32_t>(256) * 8);
        break;
      case 13:
        numbered(frame.mutable_request()).set_topic(std::string(choices.topic()));
        frame.mutable_request()->set_timeout_ms(choices.below<std::uint32_t>(2));
        break;
      default:
        fill_with_rare_kind(frame, choices);
    }
    return encode(frame);
  }

  std::size_t check(std::string_view output) override {
    require(!has_ended_, "nothing follows a goodbye");
    if (!is_welcome_ && output.starts_with("-ERR wrong-protocol")) return output.find('\n') + 1;
    wire::Splitter splitter;
    const auto event = splitter.next(output, 2 * wire::kFrameAllowance);
    if (event.kind == wire::Splitter::Kind::kNeedMore) return 0;
    v1::ServerFrame frame;
    require(event.kind == wire::Splitter::Kind::kFrame && wire::parse(event.body, frame) &&
                frame.kind_case() != v1::ServerFrame::KIND_NOT_SET,
            "the broker sends ServerFrames");
    has_ended_ = frame.has_goodbye();
    require(has_ended_ || frame.has_welcome() != is_welcome_, "Welcome comes first, and once");
    is_welcome_ = true;
    for (const v1::Job& job : frame.delivery().jobs()) jobs_.push_back(job.id());
    for (const v1::Batch& batch : frame.delivery().batches()) {
      require(!core::check_topic(batch.topic()), "a delivery has a topic");
      if (!batch.reply().empty()) reply_topic_ = batch.reply();
    }
    return event.wire_size;
  }

 private:
  static std::string encode(const v1::ClientFrame& frame) {
    std::string bytes;
    wire::append_frame(frame, bytes);
    return bytes;
  }

  template <class Command>
  Command& numbered(Command* command) {
    command->set_id(last_id_++);
    return *command;
  }

  void fill(v1::Publish& publish, Choices& choices) const {
    do {
      v1::Batch& batch = *publish.add_batches();
      batch.set_topic(choices.one_in(8) ? reply_topic_ : std::string(choices.topic()));
      batch.set_payloads(choices.payload());
      if (choices.one_in(4)) {
        batch.add_sizes(static_cast<std::uint32_t>(batch.payloads().size()));
        batch.add_sizes(0);
        batch.add_headers()->set_name("h");
      }
      if (choices.one_in(4)) {
        v1::QueueOptions& options = *batch.mutable_options();
        options.set_id(std::string(choices.of({"", "1"})));
        options.set_key(std::string(choices.of({"", "k"})));
        options.set_delay_ms(choices.below(2));
        options.set_require_queue(choices.one_in(4));
        options.set_tell_outcome(choices.one_in(2));
      }
    } while (choices.one_in(3));
  }

  static void fill(v1::DeclareQueue& declare, Choices& choices) {
    declare.set_name(std::string(choices.queue()));
    declare.set_pattern(std::string(choices.pattern()));
    v1::QueueSettings& settings = *declare.mutable_settings();
    settings.set_memory(choices.one_in(4));
    settings.set_temporary(choices.one_in(4));
    if (choices.one_in(4)) settings.set_max(choices.below(3));
    if (choices.one_in(4)) settings.set_attempts(choices.below(3));
  }

  static void fill(v1::Consume& consume, Choices& choices) {
    consume.set_subscription(choices.below<std::uint32_t>(5));
    consume.set_queue(std::string(choices.queue()));
    consume.set_prefetch(choices.below<std::uint32_t>(5));
    consume.set_pool(choices.one_in(2));
  }

  void fill(v1::Settle& settle, Choices& choices) {
    settle.set_verdict(choices.below<v1::Settle::Verdict>(6));
    if (choices.one_in(2)) settle.set_delay_ms(0);
    do {
      settle.add_jobs(choices.job(jobs_));
    } while (choices.one_in(3));
  }

  static void fill(v1::ManageQueue& manage, Choices& choices) {
    manage.set_action(choices.below<v1::ManageQueue::Action>(8));
    manage.set_job(choices.below(4));
    manage.set_name(std::string(choices.queue()));
    manage.set_pattern(std::string(choices.pattern()));
  }

  static void fill(v1::ChangeQueue& change, Choices& choices) {
    change.set_name(std::string(choices.queue()));
    if (choices.one_in(2)) change.set_paused(choices.one_in(2));
    if (choices.one_in(2)) change.mutable_settings()->set_attempts(choices.below(3));
    if (choices.one_in(4)) change.mutable_settings()->set_ttl_ms(choices.below(2));
  }

  static void fill(v1::ListJobs& list, Choices& choices) {
    list.set_name(std::string(choices.queue()));
    list.set_state(std::string(choices.of({"", "held", "blocked", "delayed", "dead", "x"})));
    if (choices.one_in(4)) list.set_after(choices.payload());
    if (choices.one_in(4)) list.set_only_job(choices.below(4));
    list.set_count(choices.below<std::uint32_t>(3));
  }

  static void fill(v1::Subscribe& subscribe, Choices& choices) {
    subscribe.set_subscription(choices.below<std::uint32_t>(5));
    subscribe.set_pattern(std::string(choices.pattern()));
    if (choices.one_in(4)) subscribe.set_last(choices.below(3));
    if (choices.one_in(4)) subscribe.set_after(choices.below(3));
    subscribe.set_tell_resume_after(choices.one_in(2));
  }

  void fill_with_rare_kind(v1::ClientFrame& frame, Choices& choices) {
    switch (choices.below(12)) {
      case 0:
        numbered(frame.mutable_keep()).mutable_rule()->set_pattern(std::string(choices.pattern()));
        break;
      case 1:
        numbered(frame.mutable_forget()).set_pattern(std::string(choices.pattern()));
        break;
      case 2:
        numbered(frame.mutable_list_queues());
        break;
      case 3:
        numbered(frame.mutable_list_topics());
        break;
      case 4:
        numbered(frame.mutable_get_stats());
        frame.mutable_get_stats()->set_cluster(choices.one_in(2));
        break;
      case 5:
        numbered(frame.mutable_read_backup()).set_start(choices.one_in(2));
        break;
      case 6:
        numbered(frame.mutable_switchover()).set_step(choices.below<v1::Switchover::Step>(6));
        break;
      case 7:
        fill(numbered(frame.mutable_change_queue()), choices);
        break;
      case 8:
        fill(numbered(frame.mutable_list_jobs()), choices);
        break;
      case 9:
        numbered(frame.mutable_set_nick()).set_name(std::string(choices.of({"n", "m", ""})));
        break;
      case 10:
        numbered(frame.mutable_list_presence()).set_topic(std::string(choices.topic()));
        frame.mutable_list_presence()->set_kind(choices.below<v1::ListPresence::Kind>(4));
        break;
      default:
        frame.mutable_goodbye();
    }
  }

  std::uint64_t last_id_ = 0;
  std::vector<std::uint64_t> jobs_;
  std::string reply_topic_ = "b";
  bool is_welcome_ = false;
  bool has_ended_ = false;
};

}  // namespace holler::fuzz
