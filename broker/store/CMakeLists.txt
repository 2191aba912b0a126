add_library(holler_store STATIC packing.cpp)
target_link_libraries(holler_store PUBLIC holler_core)

add_subdirectory(postgres)
add_subdirectory(sqlite)
