pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

add_library(holler_store STATIC packing.cpp record.cpp)
target_link_libraries(holler_store PUBLIC holler_core PRIVATE PkgConfig::xxhash)

add_subdirectory(postgres)
add_subdirectory(sqlite)
