#pragma once

#include "broker/queue/store.h"
#include "broker/queue/store_sink.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// `store` is the one on `database`. It is tidied first, as a broker would, and keeps all it holds.
void export_tables(queue::Store& store, Database& database, queue::Time now,
                   queue::StoreSink& sink);

}  // namespace holler::sqlite
