#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "client/cli/command_line.h"
#include "client/cli/output/output.h"
#include "client/cli/output/text.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

constexpr int kUsageFailure = 2;

std::string_view advice_for(const Error& error) {
  const std::string_view code = error.code();
  if (code == Error::kUnreachable) {
    return "start hollerd, or name a broker with --url or HOLLER_URL";
  }
  if (code == Error::kBadUrl) return "check --url and HOLLER_URL";
  if (code == Error::kAuth) return "check --user and the password, or the token";
  if (code == Error::kTls) return "`holler --help` lists the flags for certificates";
  if (code == Error::kWrongProtocol) return "give --url the broker's frame port, 4656 by default";
  if (code == Error::kNoResponders) return "`holler topics` lists what has subscribers";
  if (code == Error::kNoQueue) return "see `holler queue list` and `holler queue create`";
  if (code == Error::kNoJob) return "see `holler queue jobs`";
  if (code == Error::kNotKept) return "see `holler keep list` and `holler keep add`";
  if (code == Error::kGap) return "give --after 0 for that";
  if (code == Error::kUnknown) return "check whether it arrived before you send it again";
  return {};
}

int run(int argc, char** argv) {
  try {
    if (const auto invocation = parse_command_line(argc, argv)) {
      Output output;
      invocation->command->run(
          {invocation->url, invocation->credentials, invocation->name, output});
      output.flush();
    }
    return EXIT_SUCCESS;
  } catch (const OutputClosed&) {
    return EXIT_SUCCESS;
  } catch (const Interrupted&) {
    die_if_interrupted();
  } catch (const UsageError& error) {
    note(error.what());
    return kUsageFailure;
  } catch (const Error& error) {
    const std::string_view advice = advice_for(error);
    // An error that ends a subscription has been printed by on_error already.
    if (!was_last_note(error.what())) {
      note(fmt::format("{}{}{}", error.what(), advice.empty() ? "" : "; ", advice));
    } else if (!advice.empty()) {
      note(advice);
    }
  } catch (const std::exception& error) {
    note(error.what());
  }
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace holler::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  holler::cli::use_utf8();
  return holler::cli::run(argc, argv);
}
