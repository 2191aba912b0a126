add_library(holler_runtime STATIC
  broker.cpp client.cpp flow.cpp janitor.cpp keeper.cpp memory_guard.cpp parcel.cpp
  post_office.cpp requests.cpp router.cpp shard.cpp slow_watch.cpp storage_account.cpp
  storage_link.cpp entrance.cpp)
target_link_libraries(holler_runtime
  PUBLIC holler_net holler_queue PRIVATE fmt::fmt PkgConfig::libevent Threads::Threads)
