#include "broker/protocols/http/authentication.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace holler::http {
namespace {

using core::ErrorCode;

// Records the last call that changes who the client is.
struct FakeLogin final : session::Login {
  using Login::set_user;
  void log_in(std::string_view user, std::string_view password) override {
    last_call = std::string(user) + " with " + std::string(password);
  }
  std::string_view certified_name() const override { return certificate; }
  core::Refusal log_in_by_certificate(std::string_view user) override {
    last_call = std::string(user) + " by certificate";
    return certificate_refusal;
  }
  void log_out() override { last_call = "out"; }
  std::optional<core::Duration> token_time_left() const override { return std::nullopt; }
  core::Refusal renew_token(std::string_view /*token*/) override { return std::nullopt; }
  core::Refusal choose_namespace(std::string_view /*name*/) override { return std::nullopt; }
  core::Refusal look_into_namespace(std::string_view /*name*/) override { return std::nullopt; }
  const core::Namespace& current_namespace() const override { return root; }
  std::vector<const core::Namespace*> namespaces() const override { return {&root}; }
  bool sees_whole_broker() const override { return true; }
  bool has_users() const override { return true; }
  bool is_required() const override { return required; }
  core::Refusal connection_limit_refusal() override { return std::nullopt; }

  core::NamespaceTable table;
  const core::Namespace& root = table.at(core::kRootNamespace);
  std::string certificate;
  core::Refusal certificate_refusal;
  bool required = true;
  std::string last_call;
};

Request with_authorization(const char* value) { return {.fields = {{"authorization", value}}}; }

TEST(HttpAuthentication, APasswordOverridesTheCertificateUnlessTheRouteIsPublic) {
  FakeLogin login;
  login.certificate = "carol";
  const Request request = with_authorization("Basic YW5uOnB3");
  EXPECT_TRUE(log_in_caller(request, LoginPolicy::kOptional, login).checks_password);
  EXPECT_EQ(login.last_call, "ann with pw");
  EXPECT_FALSE(log_in_caller(request, LoginPolicy::kIgnored, login).checks_password);
  EXPECT_EQ(login.last_call, "carol by certificate");
}

TEST(HttpAuthentication, ATokenInTheUrlOverridesTheField) {
  FakeLogin login;
  log_in_caller(with_authorization("bearer  a.b.c"), LoginPolicy::kRequired, login);
  EXPECT_EQ(login.last_call, " with a.b.c");
  log_in_caller(with_authorization("Basic YW5uOnB3"), LoginPolicy::kRequired, login,
                {{"access_token", "d.e.f"}});
  EXPECT_EQ(login.last_call, " with d.e.f");
}

TEST(HttpAuthentication, NoLoginCarriesOverToTheNextRequest) {
  FakeLogin login;
  EXPECT_FALSE(log_in_caller({}, LoginPolicy::kRequired, login).refusal);
  EXPECT_EQ(login.last_call, "out");
  const auto attempt = log_in_caller(with_authorization("Digest x"), LoginPolicy::kRequired, login);
  EXPECT_EQ(attempt.refusal.value().code, ErrorCode::kAuth);
}

TEST(HttpAuthentication, ACertificateIsRefusedOnlyForTheConnectionLimit) {
  FakeLogin login;
  login.certificate = "carol";
  login.certificate_refusal = {ErrorCode::kAuth, "no such user"};
  EXPECT_FALSE(log_in_caller({}, LoginPolicy::kRequired, login).refusal);
  EXPECT_EQ(login.last_call, "out");
  login.certificate_refusal = {ErrorCode::kLimit, "too many"};
  EXPECT_TRUE(log_in_caller({}, LoginPolicy::kRequired, login).refusal);
  EXPECT_FALSE(log_in_caller({}, LoginPolicy::kIgnored, login).refusal);
}

TEST(HttpAuthentication, ACallerThatIsNotAdmittedLearnsWhy) {
  FakeLogin login;
  EXPECT_FALSE(check_admitted(LoginPolicy::kOptional, login));
  EXPECT_EQ(check_admitted(LoginPolicy::kRequired, login).value().code, ErrorCode::kAuth);
  login.required = false;
  EXPECT_TRUE(is_anonymous(login));
  EXPECT_EQ(check_admitted(LoginPolicy::kRequired, login).value().code, ErrorCode::kLimit);
  const core::User ann{.name = "ann"};
  login.set_user(&ann);
  EXPECT_FALSE(is_anonymous(login));
  EXPECT_FALSE(check_admitted(LoginPolicy::kRequired, login));
}

}  // namespace
}  // namespace holler::http
