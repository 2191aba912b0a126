#include "tests/support/frame_client.h"

#include <google/protobuf/text_format.h>

#include <stdexcept>

namespace holler::test {
namespace {

// Small, so that a client that does not read soon has a backlog.
constexpr int kReceiveBuffer = 128 * 1024;

[[noreturn]] void unexpected(const v1::ServerFrame& frame) {
  throw std::runtime_error("unexpected frame: " + as_text(frame).substr(0, 300));
}

}  // namespace

v1::ClientFrame client_frame(const std::string& text) {
  v1::ClientFrame frame;
  if (!google::protobuf::TextFormat::ParseFromString(text, &frame)) {
    throw std::invalid_argument("no ClientFrame: " + text);
  }
  return frame;
}

std::string delimited(std::string_view body) {
  std::string bytes;
  std::size_t size = body.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  return (bytes += static_cast<char>(size)).append(body);
}

std::string as_text(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  if (!printer.PrintToString(message, &text)) throw std::runtime_error("cannot print a frame");
  if (text.ends_with(' ')) text.pop_back();
  return text;
}

std::string describe(v1::ServerFrame frame) {
  if (frame.has_goodbye()) frame.mutable_goodbye()->clear_text();
  if (frame.delivery().has_error()) frame.mutable_delivery()->mutable_error()->clear_text();
  if (frame.has_result()) {
    v1::Result& result = *frame.mutable_result();
    if (result.has_error()) result.mutable_error()->clear_text();
    for (v1::Refusal& refusal : *result.mutable_refusals()) refusal.mutable_error()->clear_text();
  }
  return as_text(frame);
}

FrameClient::FrameClient(const Endpoint& endpoint) : stream_(endpoint, kReceiveBuffer) {}

FrameClient::FrameClient(const Broker& broker, const std::string& options)
    : FrameClient(frame_endpoint(broker.next())) {
  send("hello { version: 'holler.v1' " + options + " }");
  const v1::ServerFrame frame = read();
  if (!frame.has_welcome()) unexpected(frame);
  welcome_ = frame.welcome();
  credit_ = welcome_.credit();
}

void FrameClient::send(const v1::ClientFrame& frame) {
  const std::string bytes = delimited(frame.SerializeAsString());
  if (frame.has_publish() || frame.has_request()) {
    credit_ -= static_cast<std::int64_t>(bytes.size());
  }
  stream_.send(bytes);
}

void FrameClient::await_credit() {
  while (credit_ <= 0) {
    if (const v1::ServerFrame frame = read_any(); !frame.has_credit()) unexpected(frame);
  }
}

v1::ServerFrame FrameClient::read_any() {
  std::size_t size = 0;
  std::size_t prefix = 0;
  for (std::size_t byte = 0x80; byte >= 0x80; ++prefix) {
    byte = static_cast<unsigned char>(stream_.read_bytes(1).front());
    size |= (byte & 0x7F) << (7 * prefix);
  }
  if (welcome_.has_limits() && size > welcome_.limits().max_frame()) {
    throw std::runtime_error("the broker sent a frame over its own limit");
  }
  v1::ServerFrame frame;
  if (!frame.ParseFromString(stream_.read_bytes(size))) {
    throw std::runtime_error("the broker sent something that is no ServerFrame");
  }
  last_size_ = prefix + size;
  credit_ += frame.credit().bytes();
  return frame;
}

std::optional<v1::ServerFrame> FrameClient::next() {
  while (!stream_.at_end()) {
    if (v1::ServerFrame frame = read_any(); !frame.has_credit()) return frame;
  }
  return std::nullopt;
}

v1::ServerFrame FrameClient::read() {
  auto frame = next();
  if (!frame) throw std::runtime_error("the broker closed the connection");
  return std::move(*frame);
}

std::string FrameClient::ask(const std::string& text) {
  send(text);
  return describe(read());
}

Lines FrameClient::read_to_end() {
  Lines frames;
  while (const auto frame = next()) frames.push_back(describe(*frame));
  return frames;
}

Lines FrameClient::sync() {
  constexpr std::uint64_t kId = UINT64_MAX;
  send("get_stats { id: " + std::to_string(kId) + " }");
  Lines frames;
  for (auto frame = read(); frame.result().id() != kId; frame = read()) {
    frames.push_back(describe(frame));
  }
  return frames;
}

void FrameClient::subscribe(std::uint32_t number, const std::string& pattern) {
  send("subscribe { subscription: " + std::to_string(number) + " pattern: '" + pattern + "' }");
  if (const v1::ServerFrame frame = read(); describe(frame) != "result { }") unexpected(frame);
}

}  // namespace holler::test
