#include "broker/protocols/http/codec/server_sent_events.h"

#include "broker/protocols/http/codec/json.h"

namespace holler::http {

core::Block encode_events(const core::Batch& batch, core::BlockPool& pool) {
  std::string events;
  Json data;
  for (const core::Message& message : batch.messages) {
    if (message.seq != 0) events.append("id: ").append(std::to_string(message.seq)) += '\n';
    data.clear();
    put_message(data, batch.topic, message);
    if (batch.stored_at != core::Time())
      data.put("stored_at_ms", batch.stored_at.time_since_epoch().count());
    events.append("data: ").append(data.text()).append("\n\n");
  }
  return pool.copy(events);
}

std::string encode_retry(std::string_view error_line) {
  return std::string("retry: 2000\nevent: end\ndata: ").append(error_line) + '\n';
}

std::string encode_id(std::uint64_t seq) { return "id: " + std::to_string(seq) + "\n\n"; }

std::string encode_notice(std::string_view event, const core::Error& error) {
  return std::string("event: ").append(event) + "\ndata: " + to_json(error).text() + "\n\n";
}

}  // namespace holler::http
