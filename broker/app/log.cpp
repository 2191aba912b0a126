#include "broker/app/log.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace holler::app {

struct Log::Parts {
  static constexpr std::size_t kMostWaitingLines = 1024;

  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(kMostWaitingLines, 1);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "hollerd", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
};

Log::Log() : parts_(std::make_unique<Parts>()) {
  parts_->logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

// Joins the writer before the logger that it uses is freed.
Log::~Log() { parts_->writer.reset(); }

void Log::info(std::string_view text) { parts_->logger->log(spdlog::level::info, text); }

void Log::warn(std::string_view text) { parts_->logger->log(spdlog::level::warn, text); }

}  // namespace holler::app
