#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "broker/engine/api/commands.h"

// The ranges of the values in commands, and the errors that shards share with the engine.
namespace holler::engine {

constexpr std::uint64_t kMaxCount = 1'000'000'000'000;

// These pass a value that was not stated.
Refusal check_range(std::string_view name, std::optional<std::uint64_t> value, std::uint64_t least,
                    std::uint64_t most);
Refusal check_range(std::string_view name, std::optional<Duration> value, Duration least);
Refusal first_refusal(std::initializer_list<Refusal> refusals);

// Shards check options, because subscribers may get the message before the engine does.
Refusal validate(const core::MessageOptions& options);
Refusal validate(const Command& command);

// For a message that no queue takes: refuses it if it needs one.
Refusal check_without_queue(const core::MessageOptions& options, std::string_view topic);
Error history_was_trimmed();
Error reserved_name(std::string_view name);

}  // namespace holler::engine
