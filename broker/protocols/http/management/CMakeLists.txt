find_package(nlohmann_json REQUIRED)

add_library(holler_management_codec STATIC
  codec/body.cpp codec/listing.cpp codec/messages.cpp codec/regex.cpp codec/tables.cpp
  codec/topology.cpp)
target_link_libraries(holler_management_codec
  PUBLIC holler_amqp_codec holler_http_codec nlohmann_json::nlohmann_json PRIVATE fmt::fmt)

add_library(holler_management STATIC
  api.cpp api_call.cpp bindings.cpp connections.cpp contents.cpp exchanges.cpp export.cpp
  getter.cpp import.cpp omissions.cpp overview.cpp publish.cpp queues.cpp routes.cpp turn.cpp
  vhosts.cpp)
target_link_libraries(holler_management
  PUBLIC holler_session PRIVATE holler_management_codec fmt::fmt)
target_compile_definitions(holler_management PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
