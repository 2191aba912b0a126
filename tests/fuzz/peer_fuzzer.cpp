#include <cstdint>

#include "broker/engine/cluster/wire.h"
#include "tests/fuzz/require.h"

namespace holler::engine {
namespace {

void pass_on(const peer::Message& in) {
  const OwnedMessage message = read_message(in, {});
  for (std::string_view rest = message.headers; !rest.empty();) core::take_header(rest);
  peer::Message out;
  write_message(message, out);
  require(read_message(out, {}) == message, "a message reads back");
}

void pass_on(const peer::Request& in) {
  const Command command = read_command(in, "q");
  peer::Request out;
  if (const auto* consume = std::get_if<Consume>(&command)) {
    write_consume(*consume, 0, *out.mutable_consume());
  } else {
    write_command(command, out);
  }
  require(read_command(out, "q").index() == command.index(), "a command reads back");
  const UserPtr user = read_user(in.user());
  write_user(*user, *out.mutable_user());
  require(read_user(out.user())->rights == user->rights, "a user reads back");
}

template <class Wire>
void read_as(const std::uint8_t* data, std::size_t size) {
  Wire in;
  if (!in.ParseFromArray(data, static_cast<int>(size))) return;
  try {
    pass_on(in);
  } catch (const DamagedPacket&) {
    return;
  }
}

}  // namespace
}  // namespace holler::engine

// The engine's tests also damage whole packets among running engines.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler::engine;
  read_as<peer::Message>(data, size);
  read_as<peer::Request>(data, size);
  return 0;
}
