# A name of our own, because projects that use the library get this target too.
pkg_check_modules(holler_needs REQUIRED IMPORTED_TARGET
  libevent_core>=2.1 libevent_openssl>=2.1 openssl>=3.0)

add_library(holler_client STATIC
  src/client.cpp src/error.cpp src/io_thread.cpp src/job.cpp src/message.cpp
  src/future_state.cpp src/storage_frames.cpp src/subscription.cpp src/validation.cpp
  src/worker_pool.cpp
  src/jobs/job_renewer.cpp src/jobs/workers.cpp
  src/login/token_renewer.cpp src/login/token_source.cpp
  src/move/move_attempt.cpp src/move/old_connection.cpp
  src/net/connection.cpp src/net/dial.cpp src/net/event_loop.cpp src/net/resolver.cpp src/net/socket.cpp
  src/net/tls.cpp src/net/url.cpp
  src/receive/batch.cpp src/receive/callback_queue.cpp src/receive/memory_queues.cpp
  src/receive/replay_position.cpp src/receive/subscriptions.cpp
  src/send/failure_reporter.cpp src/send/outbox.cpp src/send/publish_encoder.cpp
  src/send/send_queue.cpp src/send/settle_batcher.cpp)
add_library(holler::client ALIAS holler_client)
target_compile_features(holler_client PUBLIC cxx_std_20)
target_include_directories(holler_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(holler_client PRIVATE holler_wire PkgConfig::holler_needs Threads::Threads)
set_target_properties(holler_client PROPERTIES POSITION_INDEPENDENT_CODE ON)
