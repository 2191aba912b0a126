// Nicks, logins and the names of rooms.

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/core/limits.h"
#include "client/common/percent.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (!core::check_nick(text)) {
    require(core::is_fit_name(text), "other brokers take every nick");
    require(core::name_of_login(text) == text, "a login that could be a nick is not encoded");
  }
  if (!text.empty() && text.size() <= core::kMaxNameSize) {
    const std::string name = core::name_of_login(text);
    require(core::is_fit_name(name), "other brokers take every login");
    require(percent_decode(name) == text || name.find('~') != std::string::npos,
            "only a name with a hash loses something of its login");
    require(!name.starts_with(core::kLabelPrefix), "no login looks like a label");
    require(!core::name_key(name).empty(), "every name has a key");
  }
  if (std::string room; !core::find_room(text, room)) {
    require(core::is_room(room) && !core::check_pattern(room), "a room can be subscribed to");
  }
  return 0;
}
