#pragma once

#include <string_view>

#include "holler/storage.h"
#include "holler/v1/frames.pb.h"

// Converts between the types of holler/storage.h and frames. An invalid name throws Error.
namespace holler::detail {

v1::ClientFrame declare_queue_frame(std::string_view queue, std::string_view pattern,
                                    const QueueSettings& settings);
v1::ClientFrame change_queue_frame(std::string_view queue, const QueueSettings& settings);
v1::ClientFrame pause_queue_frame(std::string_view queue, bool is_paused);
v1::ClientFrame manage_queue_frame(v1::ManageQueue::Action action, std::string_view queue,
                                   std::uint64_t job = 0);
v1::ClientFrame list_jobs_frame(std::string_view queue, const JobQuery& query);
v1::ClientFrame keep_frame(std::string_view pattern, const KeepSettings& settings);

Storage storage_of(const v1::Result& result);
// It takes the payloads out of `page`.
JobPage job_page_of(v1::JobPage& page);

}  // namespace holler::detail
