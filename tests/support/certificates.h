#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch_directory.h"

namespace holler::test {

// A new certificate authority, and what it signs, as PEM files made by the openssl command.
class Certificates {
 public:
  struct Identity {
    std::string certificate;
    std::string key;
  };

  Certificates() : ca_(make("Test CA", {"-addext", "keyUsage=keyCertSign"})) {}

  [[nodiscard]] const std::string& ca() const { return ca_.certificate; }

  // `names` are as in subjectAltName.
  Identity server(const std::string& names = "DNS:localhost,IP:127.0.0.1,IP:::1") {
    return sign("server", "subjectAltName=" + names);
  }
  Identity client(const std::string& common_name) {
    return sign(common_name, "extendedKeyUsage=clientAuth");
  }

 private:
  Identity sign(const std::string& common_name, const std::string& extension) {
    return make(common_name, {"-CA", ca_.certificate, "-CAkey", ca_.key, "-addext",
                              "basicConstraints=CA:FALSE", "-addext", extension});
  }

  Identity make(const std::string& common_name, std::vector<std::string> command) {
    const std::string stem = directory_.path() / std::to_string(++count_);
    Identity identity{stem + ".crt", stem + ".key"};
    command.insert(command.begin(),
                   {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-noenc", "-days", "2", "-subj",
                    "/CN=" + common_name, "-out", identity.certificate, "-keyout", identity.key});
    Process openssl(command);
    if (openssl.wait() != 0) throw std::runtime_error("openssl req: " + openssl.errors());
    return identity;
  }

  ScratchDirectory directory_;
  int count_ = 0;
  Identity ca_;
};

}  // namespace holler::test
