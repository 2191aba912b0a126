file(GLOB files CONFIGURE_DEPENDS web/*)
list(APPEND files ${CMAKE_CURRENT_SOURCE_DIR}/../openapi.yaml)

add_custom_command(OUTPUT embedded_files.cpp
  COMMAND ${CMAKE_COMMAND} "-Dfiles=${files}" -Doutput=embedded_files.cpp
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${files}
  COMMENT "Embedding the console's files"
  VERBATIM)

add_library(holler_console STATIC assets.cpp embedded_files.cpp)
target_include_directories(holler_console PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(holler_console PRIVATE -Wno-overlength-strings)
