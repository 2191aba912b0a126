find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
# As headers, because systems differ in which of its other files they package.
find_path(HOLLER_TOML_DIR toml++/toml.h REQUIRED)

add_library(holler_config_file STATIC
  settings/access_reader.cpp settings/config_file.cpp settings/config_keys.cpp
  settings/declared.cpp settings/text_file.cpp settings/toml_reader.cpp)
target_link_libraries(holler_config_file PRIVATE holler_server holler_usage fmt::fmt)
target_include_directories(holler_config_file SYSTEM PRIVATE ${HOLLER_TOML_DIR})
# With NDEBUG, toml++ has the compiler assume what toml_reader.h says is not always true.
# It also recurses deeper, on the longest key that we allow, than the thread sanitizer can follow.
target_compile_options(holler_config_file PRIVATE
  -UNDEBUG -fno-sanitize=thread ${startup_code_optimisation})

add_library(holler_app STATIC
  commands/hash_password.cpp commands/make_credentials.cpp commands/run.cpp commands/serve.cpp
  commands/store_commands.cpp
  settings/memory_plan.cpp settings/options.cpp settings/table.cpp
  declarer.cpp host.cpp log.cpp ports.cpp preflight.cpp protocols.cpp reloader.cpp stores.cpp)
target_link_libraries(holler_app
  PUBLIC holler_config_file holler_server holler_session fmt::fmt
  PRIVATE holler_amqp holler_frame holler_http holler_line
    holler_postgres holler_sqlite holler_usage holler_wire CLI11::CLI11 spdlog::spdlog)
target_compile_definitions(holler_app PUBLIC HOLLER_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and nothing here runs for each message.
target_compile_options(holler_app PRIVATE ${startup_code_optimisation})

add_executable(hollerd main.cpp)
target_link_libraries(hollerd PRIVATE holler_app)
