foreach(check FindPackage PkgConfig FetchContent Debian Archive)
  add_test(NAME package.${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${check} ${PROJECT_BINARY_DIR})
  set_tests_properties(package.${check} PROPERTIES
    LABELS "package;extended" TIMEOUT 600 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()
# Installing writes a manifest into the build directory.
set_tests_properties(package.FindPackage package.PkgConfig package.Debian package.Archive
  PROPERTIES RESOURCE_LOCK install_manifest)
set_tests_properties(package.FetchContent PROPERTIES COST 500)

# Never built here. It gives clang-tidy a compile command for the outside project's source.
add_library(holler_outside OBJECT EXCLUDE_FROM_ALL outside/main.cpp)
target_link_libraries(holler_outside PRIVATE holler::client)
