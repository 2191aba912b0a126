#include "broker/app/log.h"

#include <fmt/format.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <string>

#include "broker/core/text/text.h"

namespace holler::app {
namespace {

// Controls and bytes that are not UTF-8 become \xNN, which leaves JSON two characters to escape.
std::string escape_for(LogFormat format, std::string_view text) {
  const std::string_view escape = format == LogFormat::kJson ? "\\" : "";
  std::string line;
  while (!text.empty()) {
    const std::size_t size = core::printable_character_size(text);
    if (size == 0 || text.front() == '"' || text.front() == '\\') line += escape;
    if (size == 0) line += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    line += text.substr(0, size);
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return line;
}

spdlog::level::level_enum spdlog_level(LogLevel level) {
  if (level == LogLevel::kInfo) return spdlog::level::info;
  return level == LogLevel::kWarning ? spdlog::level::warn : spdlog::level::err;
}

}  // namespace

struct Log::Impl {
  static constexpr std::size_t kMaxQueuedLines = 1024;

  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(kMaxQueuedLines, 1);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "hollerd", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
};

Log::Log(LogSettings settings) : format_(settings.format), impl_(std::make_unique<Impl>()) {
  impl_->logger->set_pattern(format_ == LogFormat::kJson
                                 ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":"%v"})"
                                 : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                             spdlog::pattern_time_type::utc);
  impl_->logger->set_level(spdlog_level(settings.level));
}

// Joins the writer before the logger that it uses is freed.
Log::~Log() { impl_->writer.reset(); }

void Log::write(LogLevel level, std::string_view text) {
  impl_->logger->log(spdlog_level(level), escape_for(format_, text));
}

}  // namespace holler::app
