#pragma once

#include <span>
#include <string>
#include <string_view>

#include "broker/queue/events.h"
#include "broker/runtime/histogram.h"
#include "broker/runtime/stats.h"

// Prometheus's text format.
namespace holler::http {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

std::string encode_metrics(std::span<const runtime::Statistic> figures,
                           const runtime::Histogram& commit_times);
std::string encode_metrics(std::span<const queue::QueueSummary> queues);

}  // namespace holler::http
