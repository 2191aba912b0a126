#pragma once

#include <span>
#include <string>
#include <string_view>

#include "broker/core/histogram.h"
#include "broker/engine/api/events.h"
#include "broker/session/admin.h"

// Prometheus's text format.
namespace holler::http {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

std::string encode_metrics(std::span<const session::Statistic> figures,
                           const core::Histogram& commit_times);
std::string encode_metrics(std::span<const session::NamespaceStatistics> namespaces);
// A queue outside the root gets a label with its namespace, if that is among `namespaces`.
std::string encode_metrics(std::span<const engine::QueueSummary> queues,
                           std::span<const session::NamespaceStatistics> namespaces);

}  // namespace holler::http
