cmake_minimum_required(VERSION 3.25)
project(holler VERSION 0.1.0 DESCRIPTION "The message broker you can talk to" LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
# GCC 12 reports overlapping copies in ordinary std::string code (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

option(BUILD_TESTING "Build the tests" ON)
option(HOLLER_BENCHMARKS "Build the load generator" OFF)
option(HOLLER_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent_core>=2.1)

add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(broker)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HOLLER_BENCHMARKS)
  add_subdirectory(tests/bench)
endif()
