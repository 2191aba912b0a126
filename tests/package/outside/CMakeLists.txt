# A user's project. The tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)
include(CTest)  # Turns BUILD_TESTING on, which must not bring in Holler's tests.

if(HOLLER_GIT)
  include(FetchContent)
  FetchContent_Declare(holler GIT_REPOSITORY ${HOLLER_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(holler)
else()
  find_package(holler 0.1 REQUIRED)
endif()

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE holler::client)
install(TARGETS outside)
