pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(libutf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_library(holler_core STATIC
  access.cpp
  buffer/block.cpp
  chat/names.cpp
  config/value_types.cpp
  error.cpp
  message/delivery.cpp
  message/message.cpp
  namespaces.cpp
  text/text.cpp
  text/units.cpp
  topic/topic.cpp
  topic/topic_map.cpp
  topic/wildcard_trie.cpp)
target_include_directories(holler_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_core PRIVATE PkgConfig::libsodium PkgConfig::libutf8proc)
