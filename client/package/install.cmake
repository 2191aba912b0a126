include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(HOLLER_BROKER)
  install(TARGETS hollerd COMPONENT programs)
  install(FILES broker/app/hollerd.service DESTINATION lib/systemd/system COMPONENT programs)
endif()
if(HOLLER_COMMAND)
  install(TARGETS holler COMPONENT programs)
endif()

set_target_properties(holler_client PROPERTIES EXPORT_NAME client)
set_target_properties(holler_wire PROPERTIES EXPORT_NAME wire)
install(TARGETS holler_client holler_wire EXPORT holler-targets COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/ TYPE INCLUDE COMPONENT library)

set(made ${PROJECT_BINARY_DIR}/package)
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
