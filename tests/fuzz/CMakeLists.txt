# holler_fuzzer(name library...) builds name_fuzzer.cpp. CTest gives it a short, seeded run, with
# name.dict if there is one.
function(holler_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_compile_options(${name}_fuzzer PRIVATE -O1 -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} -fsanitize=fuzzer)
  set(dictionary ${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
  if(EXISTS ${dictionary})
    set(use_dictionary -dict=${dictionary})
  endif()
  add_test(NAME fuzz.${name}
    COMMAND ${name}_fuzzer -seed=1 -runs=100000 -max_len=1024 ${use_dictionary})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 300)
endfunction()

holler_fuzzer(frame holler_frame holler_wire)
find_package(nlohmann_json REQUIRED)
holler_fuzzer(http holler_http_codec nlohmann_json::nlohmann_json)
holler_fuzzer(line holler_line_codec)
holler_fuzzer(record holler_sqlite)
holler_fuzzer(stdin holler_cli_text)
holler_fuzzer(websocket holler_http_codec)
holler_fuzzer(url holler_client)
target_include_directories(url_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
