#include "broker/engine/shared/feed_reader.h"

#include "broker/engine/shared/feed_note.h"
#include "broker/store/history_feed.h"

namespace holler::engine {
namespace {

constexpr Amount kFeedPage{4096, core::kMiB};
// More than all brokers append during one group of this one, so that it does not fall behind.
constexpr std::size_t kMaxUndelivered = 16 * core::kMiB;
constexpr std::size_t kPageOverhead = 16 * core::kKiB;
constexpr Duration kWaitForShards{5};

}  // namespace

bool FeedReader::has_more() const {
  const BufferedStore& store = durable_lane_.store;
  return store.is_shared() && store.is_usable() &&
         (may_have_more_ || own_messages_read_ != store.feed_append_count());
}

bool FeedReader::has_room() const {
  std::size_t bytes = 0;
  for (const Page& page : pages_) bytes += page.entries.expired() ? 0 : page.bytes;
  return bytes < kMaxUndelivered;
}

Time FeedReader::next_run() const {
  if (!has_more()) return Time::max();
  return has_room() ? durable_lane_.now : durable_lane_.now + kWaitForShards;
}

void FeedReader::read() {
  while (!pages_.empty() && pages_.front().entries.expired()) pages_.pop_front();
  while (has_more() && has_room()) read_page();
}

void FeedReader::read_page() {
  BufferedStore& durable = durable_lane_.store;
  std::vector<std::optional<NamespaceIndex>> namespaces;  // One for each entry.
  auto read = durable.call([&](store::Store& store) {
    auto page = store.history().feed()->follow(kFeedPage);
    for (const auto& entry : page.entries) {
      namespaces.push_back(durable.namespace_ids().index_of(store, entry.namespace_id));
    }
    return page;
  });
  may_have_more_ = !read.caught_up;
  own_messages_read_ = durable.feed_append_count();
  if (read.entries.empty() && !read.gap) return;

  const auto entries = std::make_shared<std::vector<FeedMessages::Entry>>();
  entries->reserve(read.entries.size());
  FeedMessages event{entries, read.gap};
  Page page{entries, kPageOverhead};
  for (std::size_t at = 0; at < read.entries.size(); ++at) {
    auto& entry = read.entries[at];
    const auto ns = namespaces[at];
    if (!ns) continue;
    page.bytes += sizeof entry + entry.message.content.size();
    entries->push_back({std::move(entry.message),
                        entry.is_own ? std::optional(read_feed_note(entry.note)) : std::nullopt,
                        *ns});
  }
  pages_.push_back(std::move(page));
  durable_lane_.events.push_back({0, std::move(event)});
}

}  // namespace holler::engine
