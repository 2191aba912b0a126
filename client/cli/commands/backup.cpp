#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/cli/process/descriptor.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {
namespace {

// A file, with mode 0600, that gets its name only once it is whole and on disk.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path)
      : path_(path),
        failure_("cannot write " + path),
        temporary_(path + ".partial-XXXXXX"),
        file_(checked(::mkstemp(temporary_.data()), failure_)) {}
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = checked(::write(file_.get(), bytes.data(), bytes.size()), failure_);
      bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void commit() {
    checked(::fsync(file_.get()), failure_);
    checked(std::rename(temporary_.c_str(), path_.c_str()), failure_);
    temporary_.clear();
    const auto parent = std::filesystem::absolute(path_).parent_path();
    const std::string failure = "cannot sync " + parent.string();
    const Descriptor directory(checked(::open(parent.c_str(), O_RDONLY), failure));
    checked(::fsync(directory.get()), failure);
  }

 private:
  std::string path_;
  std::string failure_;
  std::string temporary_;
  Descriptor file_;
};

class Backup final : public Command {
  void declare(Arguments& arguments) override {
    arguments.required("FILE", path_, "Where to write it; an older backup there is replaced");
  }

  void run(const Context& context) override {
    // Renaming would replace a device or a link such as /dev/stdout, not write to it.
    const auto status = std::filesystem::symlink_status(path_);
    if (path_ == "-" || (exists(status) && !is_regular_file(status))) {
      throw UsageError(fmt::format("'{}' is no plain file; name one, such as backup.db", path_));
    }
    Client client = context.connect();
    // So that exceeding `ulimit -f` is an error, and the partial file is removed.
    std::signal(SIGXFSZ, SIG_IGN);
    catch_interrupts();
    AtomicFile file(path_);
    std::uint64_t size = 0;
    client.backup([&](std::string_view part) {
      if (interrupted()) throw Interrupted();
      file.write(part);
      size += part.size();
    });
    file.commit();
    note(fmt::format("wrote {} bytes to {}", size, path_));
  }

  std::string path_;
};

}  // namespace

void add_backup(Arguments& holler) {
  holler
      .subcommand({"backup"}, "Copy the broker's queues and history to a file",
                  std::make_unique<Backup>())
      .example("Save a copy while the broker runs", "holler backup holler-backup.db");
}

}  // namespace holler::cli
