find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

# What hollerd and holler share in reading and explaining their flags and variables.
add_library(holler_usage STATIC
  completion.cpp help_flags.cpp help_text.cpp man_page.cpp spelling.cpp usage.cpp
  variables.cpp)
target_include_directories(holler_usage PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_usage PRIVATE CLI11::CLI11 fmt::fmt)
# CLI11 is slow to optimise, and runs once.
target_compile_options(holler_usage PRIVATE ${startup_code_optimisation})
