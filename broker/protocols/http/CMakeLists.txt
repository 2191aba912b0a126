# Only headers are used, and some systems package those without their CMake files.
find_path(HOLLER_BOOST_DIR boost/beast/http/basic_parser.hpp REQUIRED)
find_package(OpenSSL REQUIRED)

add_library(holler_http_codec STATIC
  encodings.cpp event_stream.cpp forwarding.cpp json.cpp publication.cpp request_reader.cpp
  response.cpp routes.cpp site_policy.cpp websocket.cpp websocket_reader.cpp)
target_include_directories(holler_http_codec SYSTEM PRIVATE ${HOLLER_BOOST_DIR})
target_link_libraries(holler_http_codec
  PUBLIC holler_core holler_net PRIVATE holler_console fmt::fmt OpenSSL::Crypto)

add_library(holler_http STATIC
  listings.cpp metrics.cpp operations.cpp session.cpp streaming.cpp upgrade.cpp)
target_link_libraries(holler_http
  PUBLIC holler_session PRIVATE holler_console holler_http_codec fmt::fmt)
target_compile_definitions(holler_http PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
