#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/management/codec/topology.h"
#include "broker/protocols/http/management/handlers.h"
#include "broker/protocols/http/management/omissions.h"

namespace holler::http::management {
namespace {

constexpr BodyLimits kDefinitionLimits{8 * core::kMiB, 300'000};
// What one JSON value costs in a Tree, or later as a part of the report.
constexpr std::size_t kBytesPerValue = 256;
constexpr std::size_t kEntriesAtOnce = 128;

struct Section {
  std::string_view key;
  std::string_view kind;      // What one of its entries is called.
  std::string_view named_by;  // The member that names an entry.
  std::string_view why_not;   // Empty if Holler takes it.
  bool affects_messages = true;
};

constexpr std::string_view kUsersAreConfigured =
    "users and their rights are set in the configuration";
// In the order in which they are imported.
constexpr auto kSections = std::to_array<Section>({
    {"vhosts", "vhost", "name"},
    {"exchanges", "exchange", "name"},
    {"queues", "queue", "name"},
    {"bindings", "binding", "destination"},
    {"policies", "policy", "name", "Holler has no policies; give the queues these arguments"},
    {"parameters", "parameter", "name", "Holler has no shovels, federation or other parameters"},
    {"users", "user", "name", kUsersAreConfigured, false},
    {"permissions", "permission", "user", kUsersAreConfigured, false},
    {"topic_permissions", "topic permission", "user", kUsersAreConfigured, false},
    {"global_parameters", "global parameter", "name", "Holler has no parameters", false},
});

void check_sections(const Tree& file) {
  bool has_any = false;
  for (const Section& section : kSections) {
    const Tree& entries = member(file, section.key);
    if (entries.is_null()) continue;
    has_any = true;
    if (!entries.is_array() ||
        !std::ranges::all_of(entries, [](const Tree& each) { return each.is_object(); })) {
      reject(fmt::format("{} takes an array of objects", section.key));
    }
  }
  if (!has_any)
    reject("this is no file of definitions: it has no vhosts, queues, exchanges or bindings");
}

void check_one_vhost(const Tree& file) {
  std::set<std::string_view> names;
  for (const char* section : {"exchanges", "queues", "bindings"}) {
    for (const Tree& entry : member(file, section)) {
      if (const Tree& name = member(entry, "vhost"); name.is_string())
        names.insert(name.get_ref<const std::string&>());
    }
  }
  if (names.size() < 2) return;
  reject(fmt::format(
      "this file is of several virtual hosts, such as {} and {}, which would be merged; import it "
      "without naming one",
      core::quote(*names.begin()), core::quote(*names.rbegin())));
}

// Whether a virtual host's setting differs from what RabbitMQ exports when nobody has set it.
bool says_something(const Tree& value) {
  // NOLINTNEXTLINE(modernize-use-ranges): older releases of this library have no C++20 iterators.
  if (value.is_structured()) return std::any_of(value.begin(), value.end(), says_something);
  if (!value.is_string()) return !value.is_null();
  const auto& text = value.get_ref<const std::string&>();
  return !text.empty() && text != "undefined" && text != "classic" &&
         text != "Default virtual host";
}

// An export may give a queue's type beside its arguments.
void move_type_to_arguments(Tree& queue) {
  const std::string type = name_in(queue, "type", "");
  if (type.empty()) return;
  const Tree& given = member(member(queue, "arguments"), "x-queue-type");
  if (!given.is_null()) {
    if (given != type) reject("its type differs from its x-queue-type");
  } else if (type != "classic") {
    Tree& arguments = queue["arguments"];
    if (arguments.empty()) arguments = Tree::object();
    if (arguments.is_object()) arguments["x-queue-type"] = type;
  }
}

// One import. It takes a few entries at a time, so that it holds few commands and other clients are
// served in between.
class Import : public std::enable_shared_from_this<Import> {
 public:
  Import(ApiCall& call, Tree file)
      : call_(call.shared_from_this()),
        log_(call.context().admin().act_log(call.vhost)),
        file_(std::move(file)) {}

  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  // It ends early if its client is closed.
  ~Import() {
    if (!is_finished_) log_outcome("was cut off, having ");
  }

  void start() {
    log_("asked to import definitions");
    for (const Section& section : kSections) {
      if (section.why_not.empty() && !is_replaced_by_path(section)) taken_[section.key] = 0;
    }
    // The export of one virtual host has that host's settings at its top.
    if (call_->vhost != nullptr) omit_settings({"vhost", call_->vhost->name}, file_);
    read_more();
  }

 private:
  struct Pending {
    const Section* section;
    ImportItem item;
  };

  bool is_replaced_by_path(const Section& section) const {
    return section.key == "vhosts" && call_->vhost != nullptr;
  }

  // Null at the end of the file.
  Tree* next_entry() {
    for (; section_ < kSections.size(); ++section_, entry_ = 0) {
      const auto entries = file_.find(kSections.at(section_).key);
      if (entries != file_.end() && entry_ < entries->size()) return &(*entries)[entry_++];
    }
    return nullptr;
  }

  void read_more() {
    for (std::size_t count = 0; count < kEntriesAtOnce; ++count) {
      Tree* entry = next_entry();
      if (entry == nullptr) break;
      read(kSections.at(section_), std::exchange(*entry, {}));
    }
    if (!steps_.empty()) {
      call_->try_all(std::exchange(steps_, {}),
                     [self = shared_from_this()](const Answers& answers) {
                       self->count(answers);
                       self->read_more();
                     });
    } else if (section_ < kSections.size()) {
      call_->context().storage().submit(
          engine::Barrier(),
          [self = shared_from_this()](const engine::Answer&) { self->read_more(); });
    } else {
      finish();
    }
  }

  void count(const Answers& answers) {
    for (std::size_t index = 0; index < answers.size(); ++index) {
      if (const core::Refusal& refusal = answers[index].refusal) {
        omissions_.add({pending_[index].item, refusal->text}, /*is_failure=*/true);
      } else {
        ++taken_[pending_[index].section->key];
      }
    }
    pending_.clear();
  }

  // Returns what was imported.
  std::string log_outcome(std::string_view prefix) {
    std::string summary = fmt::format("imported {} queue(s), {} exchange(s) and {} binding(s)",
                                      taken_["queues"], taken_["exchanges"], taken_["bindings"]);
    omissions_.log_the_rest();
    log_(fmt::format("{}{}, with {} left out", prefix, summary, omissions_.count()));
    return summary;
  }

  void finish() {
    is_finished_ = true;
    const std::string summary = log_outcome("");
    Tree report{{"imported", taken_}};
    if (omissions_.has_failures()) {
      report["error"] = "bad_request";
      report["reason"] = "Holler " + summary + ", but not:" + omissions_.first_lines();
    }
    call_->context().flow().set_session_memory(0);
    call_->responder().respond(
        {omissions_.has_failures() ? 400 : 200, omissions_.write_report(std::move(report))});
  }

  void read(const Section& section, Tree entry) {
    const auto text = [&](std::string_view name) {
      const Tree& value = member(entry, name);
      // One byte more than a name may have, so that it does not become a valid one.
      return value.is_string()
                 ? value.get_ref<const std::string&>().substr(0, core::kMaxNameSize + 1)
                 : std::string();
    };
    const bool is_in_path =
        call_->vhost != nullptr && section.why_not.empty() && section.key != "vhosts";
    ImportItem item{section.kind, text(section.named_by),
                    is_in_path ? call_->vhost->name : text("vhost")};
    if (section.key == "bindings") item.source = text("source");
    if (!section.why_not.empty()) {
      omissions_.add({std::move(item), std::string(section.why_not)}, section.affects_messages);
      return;
    }
    try {
      section.key == "vhosts" ? read_vhost(section, item, entry) : read_step(section, item, entry);
    } catch (const Rejection& rejection) {
      omissions_.add({item, rejection.what()}, /*is_failure=*/true);
    }
  }

  void read_vhost(const Section& section, const ImportItem& item, const Tree& entry) {
    if (!is_replaced_by_path(section)) {
      ensure_vhost(*call_, item.name);
      ++taken_[section.key];
    }
    omit_settings(item, entry);
  }

  void omit_settings(const ImportItem& vhost, const Tree& entry) {
    for (const char* name : {"default_queue_type", "description", "metadata", "tags"}) {
      if (says_something(member(entry, name)))
        omissions_.add({vhost, "it has no effect in Holler", "setting", name},
                       /*is_failure=*/false);
    }
    // Like a policy, a limit must not be lost unnoticed.
    if (says_something(member(entry, "limits"))) {
      omissions_.add(
          {vhost, "set the caps under [[namespaces]] in the configuration", "setting", "limits"},
          /*is_failure=*/true);
    }
  }

  void read_step(const Section& section, const ImportItem& item, Tree& entry) {
    const core::Namespace* where = vhost_of(item);
    std::vector<std::string> ignored;
    if (section.key == "queues") {
      move_type_to_arguments(entry);
      steps_.push_back({where, read_queue(name_in(entry, "name"), entry, &ignored)});
    } else if (section.key == "exchanges") {
      steps_.push_back({where, read_exchange(name_in(entry, "name"), entry, &ignored)});
    } else {
      const std::string type = name_in(entry, "destination_type");
      if (type != "queue" && type != "exchange") reject("destination_type takes queue or exchange");
      steps_.push_back({where, read_binding({name_in(entry, "source"),
                                             name_in(entry, "destination"), type == "exchange"},
                                            entry)});
    }
    pending_.push_back({&section, item});
    for (std::string& name : ignored) {
      omissions_.add({item, "it has no effect in Holler", "argument", std::move(name)},
                     /*is_failure=*/false);
    }
  }

  const core::Namespace* vhost_of(const ImportItem& item) {
    if (item.vhost.empty())
      reject("it names no vhost; import the file into one, as rabbitmqadmin -V does");
    if (const auto known = vhosts_.find(item.vhost); known != vhosts_.end()) return known->second;
    ensure_vhost(*call_, item.vhost);
    const core::Namespace* found = call_->find_vhost(item.vhost);
    if (found == nullptr) reject_as_missing();
    return vhosts_[item.vhost] = found;
  }

  const std::shared_ptr<ApiCall> call_;
  const session::ActLog log_;
  Tree file_;  // Each entry is freed when it is read.
  bool is_finished_ = false;
  std::size_t section_ = 0;
  std::size_t entry_ = 0;
  std::map<std::string, const core::Namespace*> vhosts_;
  std::vector<Step> steps_;
  std::vector<Pending> pending_;  // One for each step that has not been answered.
  std::map<std::string_view, std::size_t> taken_;
  Omissions omissions_{log_};
};

}  // namespace

void import_definitions(ApiCall& call) {
  reject_if(auth::permit_admin(call.user(), "import definitions"));
  session::FlowControl& flow = call.context().flow();
  flow.spend(32 * call.body.size());
  const std::string_view text = uploaded_file(call.content_type, call.body);
  const std::size_t values = measure_json(text).values;
  const std::size_t affordable = call.context().broker().limits.max_memory / 4 / kBytesPerValue;
  if (values > affordable && values <= kDefinitionLimits.values) {
    reject(fmt::format("with this --max-memory a file may have {} values; import it in parts",
                       affordable));
  }
  Tree file = parse_body(text, kDefinitionLimits);
  check_sections(file);
  if (call.vhost != nullptr) check_one_vhost(file);
  reject_if(flow.set_session_memory(text.size() + values * kBytesPerValue));
  std::make_shared<Import>(call, std::move(file))->start();
}

}  // namespace holler::http::management
