pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(holler_server STATIC
  authenticator.cpp
  back_pressure.cpp
  broker.cpp
  client.cpp
  client_admin.cpp
  cluster_link.cpp
  connection_limit.cpp
  connection_setup.cpp
  heap_trimmer.cpp
  large_input.cpp
  login_queue.cpp
  memory_guard.cpp
  password.cpp
  password_checker.cpp
  permissions.cpp
  reader_watch.cpp
  remote_replies.cpp
  requests.cpp
  router.cpp
  shard.cpp
  shard_batch.cpp
  shard_channel.cpp
  slow_watch.cpp
  storage_account.cpp
  storage_link.cpp
  storage_thread.cpp
  stored_output.cpp
  user_table.cpp)
target_link_libraries(holler_server
  PUBLIC holler_cluster holler_net holler_engine holler_session PRIVATE fmt::fmt PkgConfig::libevent PkgConfig::libsodium
    Threads::Threads)
