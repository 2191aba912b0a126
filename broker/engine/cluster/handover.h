#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/catalog_mirror.h"
#include "broker/engine/cluster/incoming_copies.h"
#include "broker/engine/cluster/job_forwarder.h"
#include "broker/engine/cluster/remote_clients.h"

namespace holler::engine {

// Gives the queues of a broker that is stopping to its peers, once its own clients have gone.
//
// A peer adopts a queue by announcing itself as its home. The old home then forwards the jobs, and
// new messages for the queue wait until it has stopped, so that they stay in order.
class Handover {
 public:
  struct Parts {
    Catalog& catalog;
    PeerLinks& links;
    CatalogMirror& mirror;
    RemoteClients& clients;
    const IncomingCopies& incoming;
    const JobForwarder& forwarder;
    const Time& now;
    const Warn& warn;
  };

  explicit Handover(const Parts& parts) : parts_(parts) {}

  void begin();
  void run();
  bool is_running() const { return stage_ != Stage::kServing && stage_ != Stage::kDone; }
  bool is_done() const { return stage_ == Stage::kDone; }

  // A peer asks this broker to adopt a queue.
  void on_request(BrokerId peer, NamespaceIndex ns, const peer::Item& item);

 private:
  enum class Stage : std::uint8_t { kServing, kFinishingJobs, kMoving, kDone };

  // The peers that can be asked now. Those that are draining count only if all are.
  std::vector<BrokerId> successors() const;
  std::vector<Queue*> own_queues() const;
  void warn_of_lost_jobs() const;
  void ask_for_adoption(const std::vector<Queue*>& queues);

  const Parts parts_;
  Stage stage_ = Stage::kServing;
  Time began_;
  std::map<QueueId, CallPtr> requests_;
  std::set<BrokerId> refusing_peers_;
  std::size_t request_count_ = 0;
};

}  // namespace holler::engine
