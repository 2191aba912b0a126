#include "tests/example/mini/protocol.h"

#include <memory>
#include <string>
#include <utility>

#include "broker/core/config/value_types.h"
#include "broker/session/context.h"

namespace holler::mini {
namespace {

class Session final : public session::Session, private session::MessageSink {
 public:
  Session(session::SessionContext& context, std::size_t max_packet)
      : context_(context), max_packet_(max_packet) {}

  std::size_t on_input(std::string_view input) override {
    std::string_view rest = input;
    while (!rest.empty() && context_.flow().may_continue()) {
      const bool is_complete = rest.find('\0') != std::string_view::npos;
      const bool is_new = packet_.empty();
      packet_ += core::take_until(rest, '\0');
      if (packet_.size() > max_packet_) {
        context_.transport().close({core::ErrorCode::kTooLong, "raise --mini-max-packet"});
        return input.size();
      }
      if (is_complete) run(std::exchange(packet_, {}));
      context_.flow().set_unfinished_input(packet_.size(), is_new);
    }
    return input.size() - rest.size();
  }
  void on_end_of_input() override { context_.transport().close(); }
  void write_final_error(const core::Error& error) override { report(error); }
  session::Sinks sinks() override { return {.messages = this}; }

 private:
  void run(std::string_view packet) {
    const std::string_view verb = core::take_until(packet, ' ');
    const std::string_view topic = core::take_until(packet, ' ');
    if (verb == "sub") {
      report(context_.topics().subscribe(topic));
    } else if (verb != "pub") {
      report(core::Error{core::ErrorCode::kSyntax, "send sub or pub"});
    } else if (auto sent = context_.topics().publish(topic, {.payload = packet}); sent.stored) {
      context_.storage().when_done(sent.stored, [this](auto& refusal) { report(refusal); });
    } else {
      report(sent.refusal);
    }
  }

  void report(const core::Refusal& refusal) {
    const std::string text = refusal ? "err " + std::string(core::name(refusal->code)) : "ok";
    context_.transport().send(text + '\0');
  }

  static core::Block encode(const core::Batch& batch, core::BlockPool& pool) {
    std::string bytes;
    for (const core::Message& message : batch.messages) {
      bytes += "msg " + std::string(batch.topic) + " " + std::to_string(message.payload.size());
      bytes.append(1, '\0').append(message.payload);
    }
    core::Block block = pool.take(bytes.size());
    bytes.copy(block.append(bytes.size()), bytes.size());
    return block;
  }

  std::size_t on_messages(core::Delivery& delivery, core::Tag /*tag*/) override {
    const core::Block& block = delivery.encoded(encode);  // Once for all subscribers.
    context_.transport().output().send({}, block);
    return block.size();
  }
  void on_gap(const session::Gap& /*gap*/) override { report(core::Error{core::ErrorCode::kGap}); }
  void on_revoked(std::string_view /*pattern*/, core::Tag /*tag*/) override {
    report(core::Error{core::ErrorCode::kDenied});
  }

  session::SessionContext& context_;
  const std::size_t max_packet_;
  std::string packet_;  // What has arrived of the next one.
};

}  // namespace

session::Protocol protocol() {
  auto max_packet = std::make_shared<std::size_t>(core::kKiB);
  return {.name = "mini",
          .port_key = "mini_port",
          .port_help = "Port for the example protocol",
          .websocket = {{"/mini", "mini", "mini-websocket", net::MessageType::kBinary}},
          .settings = {core::make_setting("mini.max_packet", *max_packet, core::size_from(1),
                                          "Largest packet")},
          .make_session = [max_packet](session::SessionContext& context) {
            return std::make_unique<Session>(context, *max_packet);
          }};
}

}  // namespace holler::mini
