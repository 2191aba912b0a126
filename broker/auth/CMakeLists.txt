pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(holler_auth STATIC
  login_queue.cpp password.cpp password_checker.cpp rights.cpp user_table.cpp)
target_link_libraries(holler_auth
  PUBLIC holler_core PRIVATE fmt::fmt PkgConfig::libsodium Threads::Threads)
