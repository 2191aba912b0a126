#include <memory>
#include <set>
#include <string>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/protocols/http/management/codec/topology.h"
#include "broker/protocols/http/management/contents.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

// A queue that belongs to a connection, or that comes with another, cannot be declared by a file.
bool is_exported(const engine::QueueSpec& spec) {
  return spec.lifetime() != engine::Lifetime::kTemporary && !spec.server_named &&
         !spec.is_dead_letter_queue();
}

// The entries of each section, as JSON with commas between them. A Tree would be ten times as
// large.
struct Sections {
  std::string vhosts;
  std::string queues;
  std::string exchanges;
  std::string bindings;
};

void append_entry(std::string& section, const Tree& entry) {
  section.append(section.empty() ? "" : ",").append(to_text(entry));
}

void add_definitions(const Contents& contents, bool names_vhost, Sections& file) {
  const auto add = [&](std::string& section, Tree definition) {
    if (names_vhost) definition["vhost"] = contents.vhost->name;
    append_entry(section, definition);
  };
  if (names_vhost) append_entry(file.vhosts, {{"name", contents.vhost->name}});
  std::set<std::string_view> queues;
  for (const engine::QueueSummary& queue : contents.queues) {
    if (!is_exported(*queue.spec)) continue;
    queues.insert(queue.declared_name);
    add(file.queues, define_queue(queue));
  }
  for (const engine::ExchangeSummary& exchange : contents.exchanges) {
    if (exchange.name.empty() || exchange.name.starts_with(engine::kReservedPrefix)) continue;
    add(file.exchanges, define_exchange(exchange.name, exchange.spec));
  }
  for (const engine::Bind& binding : contents.bindings) {
    if (binding.source.empty() || (!binding.to_exchange && !queues.contains(binding.destination)))
      continue;
    add(file.bindings, define_binding(binding));
  }
}

}  // namespace

void export_definitions(ApiCall& call) {
  // Anyone else would get a part, and could take it for the whole.
  reject_if(auth::permit_monitor(call.user(), "export definitions"));
  const auto file = std::make_shared<Sections>();
  const bool names_vhost = call.vhost == nullptr;
  const auto add = [file, names_vhost](const Contents& contents) {
    add_definitions(contents, names_vhost, *file);
  };
  visit_contents(call, {Parts::kAll}, add, [&call, file, names_vhost] {
    std::string text = R"({"product_name":"Holler","product_version":")" HOLLER_VERSION "\"";
    const auto append = [&](std::string_view key, std::string& entries) {
      text.append(",\"").append(key).append("\":[").append(std::exchange(entries, {})).append("]");
    };
    if (names_vhost) append("vhosts", file->vhosts);
    append("queues", file->queues);
    append("exchanges", file->exchanges);
    append("bindings", file->bindings);
    text += "}\n";
    call.responder().respond({.body = std::move(text)});
  });
}

}  // namespace holler::http::management
