find_package(CLI11 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)

add_library(holler_app STATIC host.cpp log.cpp options.cpp)
target_link_libraries(holler_app PUBLIC holler_core fmt::fmt PRIVATE CLI11::CLI11 spdlog::spdlog)
target_compile_definitions(holler_app PUBLIC HOLLER_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(hollerd main.cpp)
target_link_libraries(hollerd
  PRIVATE holler_app holler_frame holler_line holler_sqlite protobuf::libprotobuf)
