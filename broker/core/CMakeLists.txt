add_library(holler_core STATIC
  access.cpp block.cpp delivery.cpp error.cpp message.cpp text.cpp topic.cpp topic_map.cpp units.cpp
  wildcard_trie.cpp)
target_include_directories(holler_core PUBLIC ${PROJECT_SOURCE_DIR})
