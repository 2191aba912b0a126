#include "broker/server/connections/client_chat.h"

#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/core/chat/topics.h"
#include "broker/server/connections/client_table.h"
#include "broker/server/connections/listing.h"

namespace holler::server {
namespace {

using session::ChatListing;
using session::SubscriberListing;

constexpr std::size_t kRowWork = 512;

// How many connections each has.
std::map<std::string_view, std::size_t> people_of(const pubsub::Roster::List& room) {
  std::map<std::string_view, std::size_t> people;
  for (const auto& [id, member] : room) ++people[member.name];
  return people;
}

SubscriberListing to_listing(const ClusterSurvey::Result& result) {
  SubscriberListing listing{.unanswered = result.unanswered};
  for (const cluster::SurveyReply& reply : result.replies) {
    listing.omitted += reply.omitted;
    for (const session::ConnectionInfo& row : reply.connections) {
      listing.rows.push_back({row.user, pubsub::connection_tag({row.broker, row.id}), row.name});
    }
  }
  listing.omitted += sort_and_truncate(listing.rows, [](const SubscriberListing::Row& row) {
    return std::tie(row.name, row.connection);
  });
  return listing;
}

}  // namespace

pubsub::Presence& ClientChat::settled_presence() const {
  services_.router.flush();
  services_.router.presence().settle();
  return services_.router.presence();
}

void ClientChat::take_nick(std::string_view wanted, std::string_view secret,
                           std::function<void(const core::Refusal&)> done) {
  if (const core::Refusal refusal = settled_presence().nicknames().claim(client_, wanted, secret)) {
    done(refusal);
    return;
  }
  services_.survey.ask_in_turn({.kind = cluster::SurveyQuestion::Kind::kRoundTrip},
                               [&services = services_, id = client_.id(),
                                done = std::move(done)](const ClusterSurvey::Result&) {
                                 Client* client = services.clients.find_open(id);
                                 if (client == nullptr) return;
                                 const core::Refusal refusal =
                                     services.router.presence().nicknames().confirm(*client);
                                 services.router.presence().refresh(*client);
                                 done(refusal);
                                 // The private messages of its old nick, unless the session has let
                                 // go of them itself.
                                 client->revoke_forbidden_subscriptions();
                               });
}

std::string_view ClientChat::nick() const {
  return services_.router.presence().nicknames().nick_of(client_.id());
}

std::vector<std::string> ClientChat::subscribed_rooms() const {
  std::vector<std::string> rooms;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client_)) {
    if (core::is_room(pattern)) rooms.emplace_back(pattern);
  }
  return rooms;
}

ChatListing ClientChat::list_people(std::string_view room) {
  if (core::check_topic(room) || !core::is_room(room)) {
    return {
        core::Error{core::ErrorCode::kBadTopic, "a room's topic is room, or one like room.dev"}};
  }
  if (auto refusal = auth::permit_subscribe(client_.account(), room)) return {std::move(refusal)};
  if (auto refusal = services_.memory.check_room_for_listing()) return {std::move(refusal)};
  const pubsub::Roster::List& members = settled_presence().roster().find(
      {client_.routes().shared.name, std::string(core::kPeoplePrefix).append(room)});
  client_.spend(kRowWork * members.size());
  ChatListing listing;
  for (const auto& [name, count] : people_of(members))
    listing.rows.push_back({std::string(name), count});
  listing.omitted = sort_and_truncate(listing.rows, &ChatListing::Row::name);
  return listing;
}

ChatListing ClientChat::list_rooms() {
  const pubsub::Roster& roster = settled_presence().roster();
  if (auto refusal = auth::require_login(client_.account())) return {std::move(refusal)};
  if (auto refusal = services_.memory.check_room_for_listing()) return {std::move(refusal)};
  ChatListing listing;
  for (const auto& [list, members] :
       roster.starting_with({client_.routes().shared.name, std::string(core::kPeoplePrefix)})) {
    client_.spend(kRowWork * members.size());
    const std::string_view room = std::string_view(list.topic).substr(core::kPeoplePrefix.size());
    if (core::is_room(room) && !core::check_topic(room) &&
        client_.account()->rights.may_subscribe(room)) {
      listing.rows.push_back({std::string(core::room_name(room)), people_of(members).size()});
    }
  }
  listing.omitted = sort_and_truncate(listing.rows, &ChatListing::Row::name);
  return listing;
}

void ClientChat::list_subscribers(std::string_view topic,
                                  std::function<void(const SubscriberListing&)> done) {
  core::Refusal refusal = core::check_topic(topic);
  if (!refusal) refusal = core::check_pattern(topic);  // It refuses the broker's own topics.
  if (!refusal) refusal = auth::permit_presence(client_.account(), topic);
  if (!refusal) refusal = services_.memory.check_room_for_listing();
  if (refusal) {
    done({std::move(refusal)});
    return;
  }
  services_.survey.ask_in_turn({.kind = cluster::SurveyQuestion::Kind::kListSubscribers,
                                .filter = std::string(topic),
                                .namespace_name = client_.routes().shared.name},
                               [&services = services_, id = client_.id(),
                                done = std::move(done)](const ClusterSurvey::Result& result) {
                                 Client* client = services.clients.find_open(id);
                                 if (client == nullptr) return;
                                 core::Refusal no_room = services.memory.check_room_for_listing();
                                 const SubscriberListing listing =
                                     no_room ? SubscriberListing{std::move(no_room)}
                                             : to_listing(result);
                                 client->spend(kRowWork * (listing.rows.size() + listing.omitted));
                                 done(listing);
                               });
}

}  // namespace holler::server
