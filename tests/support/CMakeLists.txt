find_package(OpenSSL 3 REQUIRED)

add_library(holler_test_support STATIC
  broker.cpp descriptor.cpp line_client.cpp process.cpp tls_cipher.cpp)
target_include_directories(holler_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_test_support PUBLIC Threads::Threads PRIVATE GTest::gmock OpenSSL::SSL)
target_precompile_headers(holler_test_support REUSE_FROM holler_test_headers)
target_compile_definitions(holler_test_support PRIVATE HOLLERD_PATH="$<TARGET_FILE:hollerd>")
add_dependencies(holler_test_support hollerd)

add_library(holler_frame_client STATIC frame_client.cpp)
target_link_libraries(holler_frame_client PUBLIC holler_test_support holler_wire)

find_package(OpenSSL REQUIRED)
add_library(holler_http_client STATIC http_client.cpp)
target_link_libraries(holler_http_client PUBLIC holler_test_support PRIVATE OpenSSL::Crypto)

add_library(holler_amqp_client STATIC amqp_client.cpp)
target_link_libraries(holler_amqp_client PUBLIC holler_test_support holler_amqp_codec)

add_library(holler_test_postgres STATIC postgres.cpp)
target_link_libraries(holler_test_postgres PUBLIC holler_test_support holler_postgres)
