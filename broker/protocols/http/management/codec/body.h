#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/text/units.h"

namespace holler::http::management {

using Tree = nlohmann::json;

// Ends a request with an error. Whatever reads a request may throw it.
struct Rejection : std::runtime_error {
  explicit Rejection(const core::Error& error) : std::runtime_error(error.text), code(error.code) {}
  core::Error error() const { return {code, what()}; }

  core::ErrorCode code;
};

[[noreturn]] void reject(std::string text, core::ErrorCode code = core::ErrorCode::kSyntax);
void reject_if(const core::Refusal& refusal);

struct BodyLimits {
  std::size_t bytes = 256 * core::kKiB;
  std::size_t values = 10'000;
};

// A JSON object. An empty body counts as an empty one.
Tree parse_body(std::string_view body, BodyLimits limits = {});
// The part `file` of a multipart form, or with any other type the whole body.
std::string_view uploaded_file(std::string_view content_type, std::string_view body);

// These read a member of an object, and take null for absent. rabbitmqadmin sends flags and numbers
// as strings, so they accept those too.
const Tree& member(const Tree& object, std::string_view name);
std::optional<std::string_view> text_in(const Tree& object, std::string_view name);
// A string that AMQP could carry as a name. It is required unless there is a fallback. Its
// exact_in() goes first.
std::string name_in(const Tree& object, std::string_view name,
                    std::optional<std::string_view> fallback = {});
bool flag_in(const Tree& object, std::string_view name);
std::optional<std::uint64_t> number_in(const Tree& object, std::string_view name,
                                       std::uint64_t most = INT64_MAX);

// How long `bytes` would be in a JSON string, or nothing if they are not UTF-8.
std::optional<std::size_t> escaped_size(std::string_view bytes);
// Whether all strings and keys in it are UTF-8.
bool is_all_utf8(const Tree& tree);
// JSON cannot carry other bytes, so a member that has them gets a second one beside it,
// NAME_base64. put_exact() adds that if the member needs it, and exact_in() reads it.
void put_exact(Tree& object, const std::string& name, std::string_view bytes);
std::optional<std::string> exact_in(const Tree& object, std::string_view name);
// Sets a member, with put_exact().
void put_name(Tree& object, const std::string& name, std::string_view bytes);

// Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Tree& tree);

}  // namespace holler::http::management
