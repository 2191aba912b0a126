#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The HOLLER_* variables. The broker and the command often share one environment, so each has to
// tell the other's variables, and Kubernetes', from mistakes.
namespace holler::usage {

// Without what a file may add around a value: a byte-order mark, blanks and line ends.
std::string_view without_padding(std::string_view text);

// Its value without padding, or nothing if it is not set or is empty.
std::optional<std::string> read_variable(const std::string& name);

// The variables that the holler command reads.
std::vector<std::string> command_variables();

// Whether Kubernetes sets such a variable in each pod, to say where a Service is. For one named
// holler it sets HOLLER_PORT=tcp://10.0.0.1:4655, HOLLER_SERVICE_HOST and more.
bool is_service_link(std::string_view name, std::string_view value);

// The names of those that are set, and are not in `known`, not the command's, not set by
// `holler work`, and not service links.
std::vector<std::string> unknown_variables(const std::vector<std::string>& known);

// The variable in `known` that `name` is most likely a misspelling of.
std::optional<std::string> nearest_variable(std::string_view name, std::vector<std::string> known);

}  // namespace holler::usage
