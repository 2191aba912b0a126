#include "tests/support/broker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "tests/support/line_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

// The HOST:PORT that follows `label` in `log`; port 0 if there is no such label.
Endpoint endpoint_after(std::string_view label, const std::string& log) {
  const auto found = log.find(label);
  if (found == std::string::npos) return {};
  const auto start = found + label.size();
  const bool bracketed = log.at(start) == '[';
  const auto colon = log.find(':', bracketed ? log.find(']', start) : start);
  const auto host = log.substr(start, colon - start);
  return {.host = bracketed ? host.substr(1, host.size() - 2) : host,
          .port = static_cast<std::uint16_t>(std::stoi(log.substr(colon + 1))),
          .tls = log.substr(log.find_first_of(" \n", colon)).starts_with(" with TLS")};
}

std::vector<std::string>& flags_of_twins() {
  static std::vector<std::string> flags;
  return flags;
}

// A broker is ready once it knows its cluster.
void await_ready(const Broker& broker) {
  const auto is_ready = [&] {
    LineClient client({.host = broker.endpoint().host, .port = broker.http_port()});
    client.send("GET /readyz HTTP/1.0\r\n\r\n");
    return client.read_line().find(" 200 ") != std::string::npos;
  };
  if (!wait_until(is_ready)) throw std::runtime_error("hollerd is not ready:\n" + broker.log());
}

}  // namespace

std::vector<std::string> hollerd(std::vector<std::string> flags) {
  flags.insert(flags.begin(), HOLLERD_PATH);
  return flags;
}

Broker::Broker(std::vector<std::string> flags, ProcessOptions options)
    : Broker(flags, options, nullptr) {
  if (flags_of_twins().empty()) return;
  owned_twin_.reset(new Broker(std::move(flags), std::move(options), this));
  twin_ = owned_twin_.get();
}

Broker::Broker(std::vector<std::string> flags, ProcessOptions options, const Broker* twin)
    : flags_(std::move(flags)), options_(std::move(options)), twin_(twin) {
  flags_.insert(flags_.end(), flags_of_twins().begin(), flags_of_twins().end());
  // Defaults go in the environment, where a test's own flags override them.
  const char* threads = ::secure_getenv("HOLLER_THREADS");
  options_.environment.emplace("HOLLER_THREADS", threads != nullptr ? threads : "1");
  options_.environment.emplace("HOLLER_PORT", "0");
  options_.environment.emplace("HOLLER_DATA", data());
  start();
}

Broker::~Broker() {
  try {
    stop();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cerr << "hollerd's log:\n" << log();
  }
}

void Broker::make_twins(std::vector<std::string> flags) { flags_of_twins() = std::move(flags); }

const Broker& Broker::next() const {
  return twin_ != nullptr && turns_++ % 2 == 1 ? *twin_ : *this;
}

void Broker::start() {
  process_ = std::make_unique<Process>(hollerd(flags_), options_);
  // The hint comes after the address, so the port has been written whole.
  process_->wait_for_errors("listening on ");
  process_->wait_for_errors("connect with");
  stopped_ = false;
  endpoint_ = endpoint_after("listening on ", log());
  frame_port_ = endpoint_after("frames on ", log()).port;
  http_port_ = endpoint_after("http on ", log()).port;
  amqp_port_ = endpoint_after("amqp on ", log()).port;
  if (!flags_of_twins().empty()) await_ready(*this);
}

void Broker::stop(int signal) {
  if (owned_twin_) owned_twin_->stop_alone(signal);
  stop_alone(signal);
}

void Broker::stop_alone(int signal) {
  if (std::exchange(stopped_, true)) return;
  process_->signal(signal);
  EXPECT_EQ(process_->wait(), signal == SIGKILL ? 128 + SIGKILL : 0) << "hollerd's exit status";
  EXPECT_FALSE(testing::Value(log(), testing::ContainsRegex("Sanitizer|runtime error:")))
      << "hollerd's log has a sanitizer report";
}

void Broker::restart() {
  stop();
  start_again();
  if (owned_twin_) owned_twin_->start_again();
}

void Broker::start_again() {
  options_.environment["HOLLER_PORT"] = std::to_string(port());
  if (frame_port_ != 0) options_.environment["HOLLER_FRAME_PORT"] = std::to_string(frame_port_);
  if (http_port_ != 0) options_.environment["HOLLER_HTTP_PORT"] = std::to_string(http_port_);
  // Another test may have been given one of the ports meanwhile, and will give it up.
  const auto started = [this] {
    try {
      start();
    } catch (const std::runtime_error&) {
      if (log().find("Address already in use") == std::string::npos) throw;
    }
    return !stopped_;
  };
  if (!wait_until(started)) throw std::runtime_error(log());
}

std::string Broker::reload() const {
  if (owned_twin_) owned_twin_->reload_alone();
  return reload_alone();
}

std::string Broker::reload_alone() const {
  const std::size_t before = log().size();
  process_->signal(SIGHUP);
  const auto outcome = testing::ContainsRegex("(reloaded:|reload failed).*\n");
  if (!wait_until([&] { return testing::Value(log().substr(before), outcome); })) {
    throw std::runtime_error("hollerd did not answer SIGHUP");
  }
  return log().substr(before);
}

}  // namespace holler::test
