find_package(fmt REQUIRED)

# GCC 12 moves a string_view through the stack as one vector, and the load then stalls on the two
# stores before it.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

add_subdirectory(core)
add_subdirectory(store)
add_subdirectory(net)
add_subdirectory(auth)
add_subdirectory(engine)
add_subdirectory(session)
add_subdirectory(pubsub)
add_subdirectory(cluster)
add_subdirectory(server)
add_subdirectory(protocols/amqp)
add_subdirectory(protocols/frame)
add_subdirectory(protocols/http)
add_subdirectory(protocols/http/console)
add_subdirectory(protocols/http/management)
add_subdirectory(protocols/line)
add_subdirectory(app)

holler_precompile(holler_core holler_sqlite holler_net holler_engine holler_server holler_frame
  holler_auth holler_cluster holler_pubsub
  holler_amqp_codec holler_amqp holler_http_codec holler_http holler_line_codec holler_line hollerd)
