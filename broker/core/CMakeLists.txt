add_library(holler_core STATIC
  access.cpp
  buffer/block.cpp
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
