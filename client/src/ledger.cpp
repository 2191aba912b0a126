#include "client/src/ledger.h"

#include <algorithm>

namespace holler::detail {

void Parcel::add(std::shared_ptr<Outcome> receipt) {
  if (receipt) receipts.push_back({messages, std::move(receipt)});
  ++messages;
  const std::thread::id self = std::this_thread::get_id();
  if (std::ranges::find(publishers, self) == publishers.end()) publishers.push_back(self);
}

void Ledger::fail(const Parcel& parcel, std::uint32_t first, std::uint32_t count,
                  const Error& error) {
  std::uint32_t without_future = count;
  auto receipt = std::ranges::lower_bound(parcel.receipts, first, {}, &Parcel::Receipt::index);
  for (; receipt != parcel.receipts.end() && receipt->index - first < count; ++receipt) {
    receipt->outcome->settle(error);
    --without_future;
  }
  if (without_future > 0) {
    report_({error.code(), std::to_string(without_future) +
                               (parcel.kind == Parcel::Kind::kVerdicts ? " job" : " message") +
                               (without_future == 1 ? ": " : "s: ") + std::string(error.text())});
  }

  const auto note = [&](std::thread::id thread) {
    News& news = news_.try_emplace(thread, News{error, parcel.id, parcel.id}).first->second;
    news.first_parcel = std::min(news.first_parcel, parcel.id);
    news.last_parcel = std::max(news.last_parcel, parcel.id);
  };
  note({});
  std::ranges::for_each(parcel.publishers, note);
}

void Ledger::throw_news(std::uint64_t through) {
  std::optional<Error> error;
  for (const std::thread::id thread : {std::this_thread::get_id(), std::thread::id()}) {
    const auto found = news_.find(thread);
    if (found == news_.end() || found->second.first_parcel > through) continue;
    if (!error) error = found->second.error;
    if (found->second.last_parcel <= through) news_.erase(found);
  }
  if (error) throw Error(*error);
}

}  // namespace holler::detail
