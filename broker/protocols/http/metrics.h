#pragma once

#include <span>
#include <string>
#include <string_view>

#include "broker/engine/api/events.h"
#include "broker/server/histogram.h"
#include "broker/server/stats.h"

// Prometheus's text format.
namespace holler::http {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

std::string encode_metrics(std::span<const server::Statistic> figures,
                           const server::Histogram& commit_times);
std::string encode_metrics(std::span<const engine::QueueSummary> queues);

}  // namespace holler::http
