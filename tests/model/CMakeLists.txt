# It is preloaded into programs with any sanitizer or none, so it has none itself.
add_library(disk_faults MODULE disk_faults.cpp)
target_compile_options(disk_faults PRIVATE -fno-sanitize=all)
target_link_options(disk_faults PRIVATE -fno-sanitize=all)

holler_python_test(model model sqlite EXTENDED postgres)
set_property(TEST model.postgres model.sqlite APPEND PROPERTY ENVIRONMENT
  DISK_FAULTS=$<TARGET_FILE:disk_faults>)
