#include "broker/engine/history/follower.h"

#include "broker/engine/publish/intake.h"
#include "broker/store/history_feed.h"
#include "broker/store/packing.h"

namespace holler::engine {
namespace {

constexpr Amount kFollowedAtOnce{4096, core::kMiB};
// More than the brokers append while this one has one group, so that it does not fall behind.
constexpr std::size_t kMostUndelivered = 16 * core::kMiB;
constexpr std::size_t kPageWeight = 16 * core::kKiB;
constexpr Duration kWaitForShards{5};

}  // namespace

std::string Follower::note_for(core::ClientId publisher, std::string_view user,
                               const PublishOptions& options) {
  std::string note;
  put_number(note, publisher);
  put_number(note, static_cast<std::uint64_t>(options.delay.count()));
  put_number(note, options.priority);
  put_bytes(note, options.key);
  put_bytes(note, user);
  return note;
}

bool Follower::has_news() const {
  return disk_.sharing() != nullptr && disk_.is_usable() &&
         (is_woken_ || fed_seen_ != disk_.fed_count());
}

bool Follower::has_room() const {
  std::size_t bytes = 0;
  for (const Page& page : pages_) bytes += page.messages.expired() ? 0 : page.bytes;
  return bytes < kMostUndelivered;
}

std::optional<Duration> Follower::time_to_news() const {
  if (!has_news()) return std::nullopt;
  return has_room() ? Duration(0) : kWaitForShards;
}

void Follower::catch_up() {
  while (!pages_.empty() && pages_.front().messages.expired()) pages_.pop_front();
  while (has_news() && has_room()) read_page();
}

void Follower::read_page() {
  HistoryFeed::News news = disk_.history().feed()->follow(kFollowedAtOnce);
  is_woken_ = !news.caught_up;
  fed_seen_ = disk_.fed_count();
  if (news.entries.empty() && !news.gap) return;

  const auto messages = std::make_shared<std::vector<Followed::Message>>();
  messages->reserve(news.entries.size());
  Followed followed{messages, news.gap};
  Page page{messages, kPageWeight};
  for (HistoryFeed::Entry& entry : news.entries) {
    page.bytes += sizeof entry + entry.message.content.size();
    FieldReader note(entry.note);
    const core::ClientId publisher = note.number();
    if (!entry.is_own && memory_.is_open()) {
      Publish& order = relayed_.emplace_back(Publish{entry.message.content});
      order.options.delay = note.duration();
      order.options.priority = note.number();
      order.options.key = note.text();
      order.user = note.text();
      followed.lost_copies += intake_.relay(order);
    }
    messages->push_back(
        {std::move(entry.message), entry.is_own ? std::optional(publisher) : std::nullopt});
  }
  pages_.push_back(std::move(page));
  events_.push_back({0, std::move(followed)});
}

}  // namespace holler::engine
