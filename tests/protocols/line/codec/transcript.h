#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/line/codec/reader.h"

namespace holler::line {

// What a Reader makes of `pieces`: lines in brackets, other events in angle brackets. It switches
// to raw after the line "MODE raw", as a session does.
inline std::string transcript(const std::vector<std::string_view>& pieces) {
  Reader reader;
  std::string seen;
  for (std::string_view input : pieces) {
    while (!input.empty()) {
      const Reader::Event event = reader.next(input);
      const std::string text(event.text);
      if (event.kind == Reader::Kind::kQuit) return seen + "<quit>";
      if (event.kind == Reader::Kind::kSubnegotiationTooLong) return seen + "<runaway>";
      if (event.kind == Reader::Kind::kTelnetAnswer) seen += "<" + text + ">";
      if (event.kind != Reader::Kind::kLine) continue;
      const bool plain = plain_prefix_portable(text) == text.size();
      seen += "[" + text + (event.plain == plain ? "]" : "]<wrongly marked>");
      if (text == "MODE raw") reader.set_raw();
    }
    reader.release();
  }
  return seen + (reader.is_mid_line() ? "<unfinished>" : "") +
         (reader.wants_crlf() ? "<crlf>" : "");
}

}  // namespace holler::line
