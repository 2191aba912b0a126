#include "broker/protocols/http/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace holler::http {
namespace {

struct Metric {
  std::string_view statistic;
  std::string_view name;  // A counter's ends in _total.
  std::string_view help;
  bool is_per_namespace = false;
};

constexpr bool kPerNamespace = true;

constexpr auto kMetrics = std::to_array<Metric>({
    {"messages_in", "messages_received_total", "Messages published.", kPerNamespace},
    {"messages_out", "messages_sent_total", "Messages and jobs handed to clients.", kPerNamespace},
    {"bytes_in", "received_bytes_total", "Payload bytes published.", kPerNamespace},
    {"bytes_out", "sent_bytes_total", "Payload bytes handed to clients.", kPerNamespace},
    {"connections", "connections", "Connections that are open.", kPerNamespace},
    {"connections_total", "connections_accepted_total", "Connections accepted."},
    {"subscriptions", "subscriptions", "Subscriptions in force.", kPerNamespace},
    {"paused_publishers", "paused_publishers",
     "Publishers that wait for a subscriber or for memory."},
    {"slow_consumers", "subscribers_cut_off_total", "Subscribers cut off for being slow."},
    {"login_failures", "login_failures_total", "Logins refused."},
    {"memory_input", "input_memory_bytes", "Memory taken by unfinished input."},
    {"memory_backlog", "backlog_memory_bytes", "Memory taken by output that is yet to be read."},
    {"memory_subscriptions", "subscription_memory_bytes", "Memory taken by subscriptions."},
    {"queues", "queues", "Queues that exist.", kPerNamespace},
    {"jobs_held", "held_jobs", "Jobs that consumers hold.", kPerNamespace},
    {"caps_reached", "caps_reached_total",
     "Times that a cap of the namespace refused or blocked something.", kPerNamespace},
    {"queue_memory", "queue_memory_bytes", "Memory taken by a capped namespace's queues.",
     kPerNamespace},
    {"max_memory", "max_memory_bytes", "A namespace's cap on memory.", kPerNamespace},
    {"disk", "disk_bytes", "Disk taken by a capped namespace's jobs and history.", kPerNamespace},
    {"max_disk", "max_disk_bytes", "A namespace's cap on disk.", kPerNamespace},
    {"damaged_messages", "damaged_messages", "Stored messages that were set aside as damaged."},
    {"storage_healthy", "storage_healthy", "1 while the disk works and has room."},
    {"storage_slow", "storage_slow",
     "1 while a commit has taken a second or more, now or in the last 30 seconds."},
    {"storage_wait_ms", "storage_wait_seconds",
     "The longest wait for storage, now or in the last 30 seconds."},
    {"cluster_connected", "cluster_connected", "1 while this broker of a cluster reaches Valkey."},
    {"cluster_gaps", "cluster_gaps_total", "Times that it may have missed others' messages."},
    {"tls_certificate_expiry", "tls_certificate_expiry_timestamp_seconds",
     "When the first certificate of the broker's chain expires."},
    {"uptime_seconds", "uptime_seconds", "Time since the broker started."},
    {"threads", "threads", "Threads that serve connections."},
});

std::string metric_header(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP holler_{0} {1}\n# TYPE holler_{0} {2}\n", name, help, type);
}

// Prometheus also needs a line end escaped, but no name has one.
std::string label(std::string_view key, std::string_view name) {
  std::string text = std::string(key) + "=\"";
  for (const char c : name) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

// Not `namespace`, which Prometheus on Kubernetes sets itself.
std::string label_of(const core::Namespace& of) { return label("vhost", of.name); }

std::string_view type_of(const Metric& metric) {
  return metric.name.ends_with("_total") ? "counter" : "gauge";
}

std::string encode_commit_times(const core::Histogram& times) {
  std::string text =
      metric_header("commit_duration_seconds", "histogram",
                    "Time to write one group of changes to the disk, and to sync it.");
  for (std::size_t at = 0; at < times.at_most.size(); ++at) {
    text += fmt::format("holler_commit_duration_seconds_bucket{{le=\"{}\"}} {}\n",
                        core::Histogram::kBounds[at], times.at_most[at]);
  }
  return text + fmt::format(
                    "holler_commit_duration_seconds_bucket{{le=\"+Inf\"}} {0}\n"
                    "holler_commit_duration_seconds_sum {1}\n"
                    "holler_commit_duration_seconds_count {0}\n",
                    times.count, times.sum);
}

}  // namespace

std::string encode_metrics(std::span<const session::Statistic> figures,
                           const core::Histogram& commit_times) {
  std::string text = metric_header("build_info", "gauge", "The broker's release.") +
                     "holler_build_info{version=\"" HOLLER_VERSION "\"} 1\n";
  for (const Metric& metric : kMetrics) {
    const auto figure = std::ranges::find(figures, metric.statistic, &session::Statistic::name);
    if (figure == figures.end()) continue;
    text += metric_header(metric.name, type_of(metric), metric.help);
    // Prometheus wants times in seconds.
    text +=
        metric.statistic.ends_with("_ms")
            ? fmt::format("holler_{} {}\n", metric.name, static_cast<double>(figure->value) / 1000)
            : fmt::format("holler_{} {}\n", metric.name, figure->value);
  }
  return text + encode_commit_times(commit_times);
}

std::string encode_metrics(std::span<const session::NamespaceStatistics> namespaces) {
  std::string text;
  for (const Metric& metric : kMetrics) {
    if (!metric.is_per_namespace) continue;
    const std::string name = fmt::format("namespace_{}", metric.name);
    text += metric_header(name, type_of(metric), metric.help);
    for (const auto& [of, figures] : namespaces) {
      const auto figure = std::ranges::find(figures, metric.statistic, &session::Statistic::name);
      if (figure == figures.end()) continue;
      text += fmt::format("holler_{}{{{}}} {}\n", name, label_of(*of), figure->value);
    }
  }
  return text;
}

std::string encode_metrics(std::span<const engine::QueueSummary> queues,
                           std::span<const session::NamespaceStatistics> namespaces) {
  std::string jobs = metric_header("queue_jobs", "gauge", "Jobs in a queue.");
  std::string consumers = metric_header("queue_consumers", "gauge", "Consumers of a queue.");
  std::string ages = metric_header("queue_oldest_job_age_seconds", "gauge",
                                   "Time since the oldest job of a queue joined it.");
  for (const engine::QueueSummary& queue : queues) {
    std::string labels = label("queue", queue.name);
    if (queue.ns != core::kRootNamespace && queue.ns < namespaces.size()) {
      labels += "," + label_of(*namespaces[queue.ns].of);
    }
    consumers += fmt::format("holler_queue_consumers{{{}}} {}\n", labels, queue.consumers);
    if (!queue.has_counts) continue;
    jobs += fmt::format(
        "holler_queue_jobs{{{0},state=\"waiting\"}} {1}\n"
        "holler_queue_jobs{{{0},state=\"delayed\"}} {2}\n"
        "holler_queue_jobs{{{0},state=\"held\"}} {3}\n",
        labels, queue.counts.waiting, queue.counts.delayed, queue.counts.held);
    ages += fmt::format("holler_queue_oldest_job_age_seconds{{{}}} {}\n", labels,
                        std::chrono::duration<double>(queue.oldest_age).count());
  }
  return jobs + consumers + ages;
}

}  // namespace holler::http
