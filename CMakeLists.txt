cmake_minimum_required(VERSION 3.25)
project(holler VERSION 0.2.0 DESCRIPTION "The message broker you can talk to" LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
# GCC 12 reports these inside ordinary uses of std::string and std::optional, such as `"[" + name()`.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-array-bounds -Wno-maybe-uninitialized -Wno-restrict -Wno-stringop-overflow)
endif()

# Each target is compiled as one file, which halves the first build and lets the compiler inline
# across files. Two files of a target therefore cannot use the same file-local name. The `test`
# preset takes four files at a time, so that an edit rebuilds little.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CACHE{CMAKE_UNITY_BUILD_BATCH_SIZE})
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

# Another project that includes this one gets the client library alone, unless it asks for more.
option(HOLLER_BROKER "Build hollerd" ${PROJECT_IS_TOP_LEVEL})
option(HOLLER_COMMAND "Build the holler command" ${PROJECT_IS_TOP_LEVEL})
option(HOLLER_INSTALL "Install what is built" ${PROJECT_IS_TOP_LEVEL})
option(HOLLER_BENCHMARKS "Build the load generator" OFF)
option(HOLLER_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
else()
  set(BUILD_TESTING OFF)  # Hides the other project's setting, in this folder only.
endif()
if(BUILD_TESTING AND NOT (HOLLER_BROKER AND HOLLER_COMMAND))
  message(FATAL_ERROR "The tests need the broker and the command. Add -DBUILD_TESTING=OFF.")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# From release 22, protobuf needs Abseil, and only its own CMake files say so.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

# Parsing these is half the compile time of most files, so the programs' targets share one pass.
file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
add_library(holler_standard_headers OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_BINARY_DIR}/standard_headers.cpp)
set(standard_headers
  <algorithm> <array> <atomic> <chrono> <filesystem> <functional> <list> <map> <memory> <mutex>
  <optional> <set> <span> <string> <unordered_map> <variant> <vector>)
target_precompile_headers(holler_standard_headers PRIVATE ${standard_headers})
function(holler_precompile)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM holler_standard_headers)
  endforeach()
endfunction()

# For code that runs once and is slow to optimise. A release must not use -O0: the linker keeps one
# copy of each template, and could pick an unoptimised std::string for the whole program.
set(startup_code_optimisation $<IF:$<CONFIG:Debug>,-O0,-O1>)

add_subdirectory(proto)
add_subdirectory(client)
if(HOLLER_BROKER OR HOLLER_COMMAND)
  add_subdirectory(client/common)
endif()
if(HOLLER_BROKER)
  pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent_core>=2.1)
  add_subdirectory(broker)
endif()
if(HOLLER_COMMAND)
  add_subdirectory(client/cli)
endif()

if(HOLLER_INSTALL)
  include(client/package/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(client/package/debian.cmake)
  endif()
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HOLLER_BENCHMARKS)
  add_subdirectory(tests/bench)
endif()
