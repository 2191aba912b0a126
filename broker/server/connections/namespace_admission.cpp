#include "broker/server/connections/namespace_admission.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/server/connections/client.h"

namespace holler::server {

core::Refusal NamespaceAdmission::find(const core::User& user, std::string_view name,
                                       core::Namespace*& found) {
  const std::string& first = user.namespaces.front();
  if (name.empty()) name = first == core::kEveryNamespace ? core::kRootNamespaceName : first;
  if (auto refusal = core::check_namespace_name(name)) return refusal;
  found = table_.find(name);
  if (found == nullptr && user.rights.unlimited) {
    found = table_.find_or_add(name, settings_.max_namespaces);
    if (found == nullptr) {
      return core::Error{core::ErrorCode::kLimit,
                         fmt::format("this broker makes up to {} namespaces; use one that it has, "
                                     "or raise --max-namespaces",
                                     settings_.max_namespaces)};
    }
    settings_.inform("made the namespace " + core::quote(name));
  }
  if (found != nullptr && user.belongs_to(*found)) return std::nullopt;
  // The same whether or not it exists, which is not for this user to know.
  core::Error denial = core::denial(&user, "use the namespace " + core::quote(name));
  if (first != core::kEveryNamespace && !user.name.empty()) {
    denial.text += "; its own is " + core::quote(first);
  }
  return denial;
}

std::vector<const core::Namespace*> NamespaceAdmission::list(const core::User& user) const {
  std::vector<const core::Namespace*> own;
  for (const core::Namespace* each : table_.all()) {
    if (user.belongs_to(*each)) own.push_back(each);
  }
  std::ranges::sort(own, {}, &core::Namespace::name);
  return own;
}

core::Refusal NamespaceAdmission::place(Client& client, core::Namespace& wanted,
                                        bool only_watches) {
  if (client.login_state().has_place && client.ns() == wanted.index) return std::nullopt;
  const std::size_t cap = wanted.max_connections;
  if (!auth::take_one(wanted.connections, cap)) {
    if (only_watches) {
      move_without_place(client, wanted);
      return std::nullopt;
    }
    wanted.report_cap_reached("max_connections");
    return core::Error{
        core::ErrorCode::kLimit,
        fmt::format("the namespace {} may have {} connections", core::quote(wanted.name), cap)};
  }
  move_without_place(client, wanted);
  client.login_state().has_place = true;
  return std::nullopt;
}

void NamespaceAdmission::move_without_place(Client& client, const core::Namespace& wanted) {
  release_place(client);
  client.move_to(wanted.index);
}

void NamespaceAdmission::release_place(Client& client) {
  if (client.login_state().has_place) --client.routes().shared.connections;
  client.login_state().has_place = false;
}

}  // namespace holler::server
