#pragma once

#include "broker/store/history_feed.h"
#include "broker/store/packing.h"
#include "broker/store/store.h"

// The types of the layers below that the engine uses throughout.
namespace holler::engine {

using core::Death;
using core::Duration;
using core::Envelope;
using core::kTopicExchange;
using core::OwnedMessage;
using core::Time;
using store::Amount;
using store::Backup;
using store::Counts;
using store::Definition;
using store::FieldReader;
using store::HistoryFeed;
using store::HistoryReader;
using store::HistoryStore;
using store::Job;
using store::JobId;
using store::JobStore;
using store::KeepRule;
using store::KeptMessage;
using store::NewJob;
using store::Policy;
using store::put_bytes;
using store::put_content;
using store::put_number;
using store::put_optional;
using store::QueueId;
using store::QueueRecord;
using store::Settlement;
using store::SharedStore;
using store::Store;
using store::StoreError;

}  // namespace holler::engine
