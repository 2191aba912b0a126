find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(holler_auth STATIC
  access.cpp login_queue.cpp password.cpp password_checker.cpp rights.cpp secret.cpp user_table.cpp
  tokens/base64url.cpp tokens/key_files.cpp tokens/token.cpp tokens/token_key.cpp)
target_link_libraries(holler_auth
  PUBLIC holler_core holler_net
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::libsodium
    Threads::Threads)
