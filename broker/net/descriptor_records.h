#pragma once

namespace holler::net {

// libevent allocates 16 bytes for each descriptor that it meets, and keeps them for good. Scattered
// among the connections' memory, they would pin every page after those had gone; this gives them a
// place of their own. Call it before anything else uses libevent.
void keep_descriptor_records_apart();

}  // namespace holler::net
