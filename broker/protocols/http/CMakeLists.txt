# Only headers are used, and some systems package those without their CMake files.
find_path(HOLLER_BOOST_DIR boost/beast/http/basic_parser.hpp REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(holler_http_codec STATIC
  codec/batch.cpp codec/encodings.cpp codec/forwarding.cpp codec/json.cpp
  codec/publish_attributes.cpp codec/receipt.cpp codec/request_reader.cpp codec/response.cpp
  codec/routes.cpp codec/server_sent_events.cpp codec/site_policy.cpp)
target_include_directories(holler_http_codec SYSTEM PRIVATE ${HOLLER_BOOST_DIR})
target_link_libraries(holler_http_codec
  PUBLIC holler_core holler_net
  PRIVATE holler_console fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto)

add_library(holler_http STATIC
  api_handlers.cpp authentication.cpp claimer.cpp event_stream.cpp exchange_handlers.cpp
  metrics.cpp protocol.cpp publish_handlers.cpp queue_handlers.cpp requester.cpp session.cpp
  upgrade.cpp)
target_link_libraries(holler_http
  PUBLIC holler_session PRIVATE holler_console holler_http_codec holler_management fmt::fmt)
target_compile_definitions(holler_http PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
