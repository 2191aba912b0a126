#pragma once

#include "broker/store/sqlite/database.h"
#include "broker/store/store.h"
#include "broker/store/store_sink.h"

namespace holler::sqlite {

// `store` is the one on `database`. It is tidied first, as a broker would, and keeps all it holds.
void export_tables(store::Store& store, Database& database, core::Time now, store::StoreSink& sink);

}  // namespace holler::sqlite
