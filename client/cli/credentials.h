#pragma once

#include <optional>
#include <span>
#include <string>

#include "client/cli/process/child.h"
#include "holler/options.h"

namespace holler::cli {

class Arguments;

// The login, the namespace and the TLS files, from flags or else from variables.
class Credentials {
 public:
  void declare(Arguments& arguments);
  // Call after parsing. Fills in the rest from the environment and the files.
  void fill_in_missing(const std::string& url);

  void apply_to(Options& options) const;
  // Sets the variables with which a child `holler` logs in as the same user.
  void export_to(Environment& environment) const;

 private:
  struct Setting;
  static std::span<const Setting> settings();

  void read_variables();
  void read_secret();

  std::optional<std::string> namespace_;
  std::optional<std::string> user_;
  std::optional<std::string> password_;
  std::optional<std::string> password_file_;
  std::optional<std::string> token_;
  std::optional<std::string> token_file_;
  std::optional<std::string> ca_file_;
  std::optional<std::string> cert_file_;
  std::optional<std::string> key_file_;
  std::optional<std::string> server_name_;
};

}  // namespace holler::cli
