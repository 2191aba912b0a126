find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(libevent_openssl REQUIRED IMPORTED_TARGET GLOBAL libevent_openssl>=2.1)
# Its .pc file adds the whole of libevent, which would be a second copy of libevent_core.
set_target_properties(PkgConfig::libevent_openssl PROPERTIES
  INTERFACE_LINK_LIBRARIES ${pkgcfg_lib_libevent_openssl_event_openssl})

add_library(holler_net STATIC
  config/address_types.cpp
  connection.cpp
  descriptor_records.cpp
  events.cpp
  framed_io.cpp
  handles.cpp
  listener.cpp
  loop.cpp
  network.cpp
  outbox.cpp
  proxy/proxy_header.cpp
  proxy/proxy_reader.cpp
  socket.cpp
  tls/certificates.cpp
  tls/client_authorities.cpp
  tls/handshakes.cpp
  tls/identity.cpp
  tls/tls.cpp
  tls/tls_watch.cpp
  websocket/websocket.cpp
  websocket/websocket_reader.cpp)
target_link_libraries(holler_net
  PUBLIC holler_core PRIVATE fmt::fmt PkgConfig::libevent_openssl PkgConfig::libevent OpenSSL::SSL)
