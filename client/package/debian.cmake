# `cpack` makes two Debian packages, so that a server needs no headers or compilers' libraries.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Holler project" CACHE STRING "The packages' Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME holler)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The broker hollerd, its systemd unit and the holler command.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA
  ${PROJECT_SOURCE_DIR}/broker/app/debian/postinst ${PROJECT_SOURCE_DIR}/broker/app/debian/prerm)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libholler-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++ client library, with CMake and pkg-config files.")
# dpkg-shlibdeps cannot see into a static library. Its generated code fits one release of protobuf.
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
  "libevent-dev (>= 2.1)"
  "libprotobuf-dev (>= ${Protobuf_VERSION})"
  "libprotobuf-dev (<< ${Protobuf_VERSION}.1)"
  "libssl-dev (>= 3.0)"
  "pkg-config")

include(CPack)
