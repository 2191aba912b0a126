include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(made ${PROJECT_BINARY_DIR}/package)

# Installs a program with its man page and shell completions, which it prints itself.
function(holler_install_program name section)
  install(TARGETS ${name} COMPONENT programs)
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
  endif()

  set(page man/man${section}/${name}.${section})
  set(bash bash-completion/completions/${name})
  set(zsh zsh/site-functions/_${name})
  set(fish fish/vendor_completions.d/${name}.fish)
  set(outputs ${page}.gz ${bash} ${zsh} ${fish})
  list(TRANSFORM outputs PREPEND ${made}/share/)
  foreach(output IN LISTS outputs)
    cmake_path(GET output PARENT_PATH directory)
    file(MAKE_DIRECTORY ${directory})
  endforeach()
  add_custom_command(OUTPUT ${outputs}
    COMMAND ${name} --man-page > ${page}
    COMMAND gzip -9 --no-name --force ${page}
    COMMAND ${name} --completion bash > ${bash}
    COMMAND ${name} --completion zsh > ${zsh}
    COMMAND ${name} --completion fish > ${fish}
    WORKING_DIRECTORY ${made}/share
    DEPENDS ${name}
    COMMENT "Making the man page and completions of ${name}")
  add_custom_target(${name}_manual ALL DEPENDS ${outputs})
endfunction()

if(HOLLER_BROKER)
  holler_install_program(hollerd 8)
  install(FILES broker/app/hollerd.service DESTINATION lib/systemd/system COMPONENT programs)
endif()
if(HOLLER_COMMAND)
  holler_install_program(holler 1)
endif()
if(HOLLER_BROKER OR HOLLER_COMMAND)
  install(DIRECTORY ${made}/share/ TYPE DATA COMPONENT programs OPTIONAL)
  install(FILES proto/holler/v1/frames.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/holler
    COMPONENT programs)
endif()

set_target_properties(holler_client PROPERTIES EXPORT_NAME client)
set_target_properties(holler_wire PROPERTIES EXPORT_NAME wire)
install(TARGETS holler_client holler_wire EXPORT holler-targets COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/ TYPE INCLUDE COMPONENT library)

set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/holler)
configure_file(${CMAKE_CURRENT_LIST_DIR}/holler-config.cmake.in ${made}/holler-config.cmake @ONLY)
write_basic_package_version_file(${made}/holler-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(EXPORT holler-targets NAMESPACE holler:: DESTINATION ${cmake_directory} COMPONENT library)
install(FILES ${made}/holler-config.cmake ${made}/holler-config-version.cmake
  DESTINATION ${cmake_directory} COMPONENT library)

# Relative, because `cmake --install --prefix` and CPack choose the place after this has run.
file(RELATIVE_PATH headers_from_library
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/holler.pc.in ${made}/holler.pc @ONLY)
install(FILES ${made}/holler.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
