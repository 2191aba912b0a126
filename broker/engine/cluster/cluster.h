#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "broker/engine/cluster/catalog_mirror.h"
#include "broker/engine/cluster/command_gate.h"
#include "broker/engine/cluster/consumer_directory.h"
#include "broker/engine/cluster/handover.h"
#include "broker/engine/cluster/incoming_copies.h"
#include "broker/engine/cluster/job_forwarder.h"
#include "broker/engine/cluster/remote_publisher.h"
#include "broker/engine/cluster/unused_exchanges.h"

namespace holler::engine {

// Makes what is declared in memory span the brokers of a cluster. It owns the parts that do so, and
// passes each what peers send. All of that happens in the memory lane, and so waits for no disk.
class Cluster {
 public:
  struct Parts {
    const ClusterSettings& settings;
    Lane& memory;
    const Lane& durable_lane;
    Catalog& catalog;
    Declarations& declarations;
    Workers& workers;
    Settler& settler;
    DeadLetters& dead_letters;
    Admission& admission;
    Eviction& eviction;
    JobWriter& writer;
    Listings& listings;
    TaskQueues& tasks;
    const Warn& warn;
  };

  // It registers itself with the catalog and the workers, which must have been constructed.
  explicit Cluster(const Parts& parts);

  CommandGate& gate() { return gate_; }
  RemotePublisher& publisher() { return publisher_; }
  ConsumerDirectory& directory() { return directory_; }
  void reply(const SubscribersFound& found);

  void receive(PeerEvent event) { input_.push_back(std::move(event)); }
  void begin_handover() { handover_.begin(); }

  // The steps of a group of the memory lane, in this order. The first returns whether anything has
  // happened that a task may be waiting for.
  bool read_input();
  void after_tasks();
  void after_dispatch();
  void committed() { incoming_.committed(); }
  // For either lane. The memory lane then takes the packets.
  void send_events(Events& events) {
    unused_exchanges_.discard_answers(events);
    clients_.send_events(events);
  }
  std::vector<PeerPacket> take_packets();

  // The durable catalog has been read. With `after_absence`, this broker may have missed much.
  void on_durable_catalog_read(bool after_absence);

  Time next_run() const;
  void shift_clock(Duration step) { clock_shift_ += step; }
  bool knows_cluster() const { return links_.knows_cluster(); }
  bool has_handed_over() const { return handover_.is_done(); }

 private:
  void handle(PeerEvent& event);
  void read_packet(BrokerId peer, const std::string& bytes);
  void read_item(BrokerId peer, peer::Item& item);
  void read_item(BrokerId peer, NamespaceIndex ns, peer::Item& item);
  void on_link_closed(BrokerId peer);
  void on_peer_gone(BrokerId peer, bool orderly);
  void before_move(Queue& queue, bool is_handed_over);
  void after_move(Queue& queue);
  bool defer_deletion(const Exchange& exchange);
  void refresh_peers();

  const Parts parts_;
  // The timers here go by a clock that is never set.
  Time now_ = parts_.memory.now;
  Duration clock_shift_{0};
  Time next_refresh_;
  std::deque<PeerEvent> input_;

  PeerLinks links_;
  NameClaims claims_{links_};
  CatalogMirror mirror_;
  UnusedExchanges unused_exchanges_{parts_.catalog, parts_.tasks, links_, claims_, now_};
  RemoteClients clients_;
  RemoteConsumers consumers_;
  RemoteCommands commands_;
  RemoteCounts counts_{links_, parts_.catalog, parts_.listings};
  RemoteHolders holders_{links_, parts_.catalog, parts_.workers};
  ConsumerDirectory directory_{links_, parts_.catalog, parts_.workers};
  RemotePublisher publisher_{links_, parts_.catalog, parts_.memory};
  IncomingCopies incoming_;
  JobForwarder forwarder_{parts_.memory, parts_.catalog, links_, now_};
  Handover handover_{
      {parts_.catalog, links_, mirror_, clients_, incoming_, forwarder_, now_, parts_.warn}};
  CommandGate gate_{{parts_.catalog, parts_.workers, parts_.settler, links_, claims_, clients_,
                     commands_, consumers_, counts_, holders_}};
};

}  // namespace holler::engine
