find_package(fmt REQUIRED)

add_subdirectory(core)
add_subdirectory(net)
add_subdirectory(runtime)
add_subdirectory(protocols/frame)
add_subdirectory(protocols/line)
add_subdirectory(app)
