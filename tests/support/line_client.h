#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/descriptor.h"
#include "tests/support/endpoint.h"
#include "tests/support/tls_cipher.h"

namespace holler::test {

using Lines = std::vector<std::string>;

// A blocking client of the line protocol. Every wait throws after kWaitTimeout. Lines are returned
// without their LF but with any CR. One thread may send while another reads.
// It speaks TLS if the endpoint does, and then an end without close_notify throws.
class LineClient {
 public:
  // A `receive_buffer` in bytes stops the kernel from taking in much on behalf of an idle reader.
  explicit LineClient(const Endpoint& endpoint, std::optional<int> receive_buffer = {});

  // False if the connection broke before all was sent.
  bool try_send(std::string_view bytes);
  void send(std::string_view bytes);

  // Nothing once the broker has closed. Throws on a reset, and on a last line with no ending.
  std::optional<std::string> next_line();
  std::string read_line();
  std::string read_bytes(std::size_t count);
  Lines read_to_end();
  // Waits for a byte or for the close, and tells which came.
  bool at_end();

  // Sends one line and returns the next that comes.
  std::string ask(std::string_view line);
  // Sends a command and returns the lines before its +OK. Throws on -ERR.
  Lines run(std::string_view command);
  // Sends PING and returns the lines before PONG.
  Lines sync();

  void half_close();
  // Ends the TLS stream, and leaves the socket open.
  void send_close_notify() { send_wire(tls_->close_notify()); }
  // Makes a send or read that waits in another thread fail.
  void interrupt();
  void close() { socket_.close(); }
  // Closes with a TCP reset.
  void reset();

  [[nodiscard]] const Descriptor& socket() const { return socket_; }

 private:
  // False at the end of the stream.
  bool receive();
  bool send_wire(std::string_view bytes);

  Descriptor socket_;
  std::unique_ptr<TlsCipher> tls_;
  std::string received_;
  std::size_t consumed_ = 0;
};

}  // namespace holler::test
