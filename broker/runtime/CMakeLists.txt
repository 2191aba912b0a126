pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(holler_runtime STATIC
  broker.cpp client.cpp client_admin.cpp cluster_link.cpp connection_limit.cpp
  doorman.cpp entrance.cpp flow.cpp gate.cpp janitor.cpp large_input.cpp
  reader_watch.cpp remote_replies.cpp stored_output.cpp
  keeper.cpp login_queue.cpp memory_guard.cpp parcel.cpp password.cpp permits.cpp post_office.cpp requests.cpp
  roster.cpp router.cpp shard.cpp slow_watch.cpp storage_account.cpp storage_link.cpp)
target_link_libraries(holler_runtime
  PUBLIC holler_cluster holler_net holler_queue PRIVATE fmt::fmt PkgConfig::libevent PkgConfig::libsodium
    Threads::Threads)
