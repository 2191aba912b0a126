// The file, and how flags and variables override it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "broker/app/preflight.h"
#include "broker/app/settings/config_file.h"
#include "broker/app/settings/options.h"
#include "broker/app/settings/table.h"
#include "broker/core/text/text.h"
#include "tests/support/scratch_directory.h"

namespace holler::app {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

const std::string kSampleHash =
    "$argon2id$v=19$m=65536,t=2,p=1$c2FsdHNhbHRzYWx0c2FsdA$"
    "aGFzaGhhc2hoYXNoaGFzaGhhc2hoYXNoaGFzaGhhc2g";
const std::string kUserAnn = "[[users]]\nname = 'ann'\npassword_hash = '" + kSampleHash + "'\n";
const std::string kTlsTable = "[tls]\ncertificate = 'c.pem'\nkey = 'k.pem'\n";

// The value of a setting, as its flag would take it.
std::string value_of(Options options, std::string_view key) {
  const std::vector<core::Setting> table = settings_of(options);
  return std::ranges::find(table, key, &core::Setting::key)->show();
}

class ConfigTest : public testing::Test {
 protected:
  Options load(const std::string& text, std::vector<RawSetting> overrides = {}) const {
    std::ofstream(file, std::ios::binary) << text;
    return load_options({file, std::move(overrides)});
  }

  // Without the file's name, which it must start with.
  std::string refusal(const std::string& text) const {
    try {
      load(text);
    } catch (const std::runtime_error& error) {
      const std::string message = error.what();
      EXPECT_THAT(message, StartsWith(file.string() + ":"));
      return message.substr(file.string().size() + 1);
    }
    return "accepted";
  }

  struct Mistake {
    std::string text;
    int line;
    std::string advice;
  };

  void expect_advice(const std::vector<Mistake>& mistakes) const {
    for (const auto& [text, line, advice] : mistakes) {
      EXPECT_THAT(refusal(text), AllOf(StartsWith(std::to_string(line) + ": "), HasSubstr(advice)))
          << text;
    }
  }

  test::ScratchDirectory directory;
  std::filesystem::path file = directory.path() / "holler.toml";
};

TEST_F(ConfigTest, EveryKeyReachesItsSetting) {
  const Options options = load(R"(
    host = "[::1]"
    port = 5000
    frame_port = "off"
    allow_anonymous = true
    allow_plaintext_logins = true
    threads = 3
    data = "state"
    max_disk = "2GiB"
    max_memory = "1GiB"
    max_payload = 1000
    max_backlog = "2MiB"
    max_subscriptions = 7
    slow_subscriber = "disconnect"
    login_timeout = "2s"
    shutdown_timeout = "0s"
    log_format = "json"
    log_level = "error"
    [tls]
    certificate = "certs/c.pem"
    key = "/keys/k.pem"
    client_ca = "ca.pem"
    client_certificates = "required"
    ports = ["lines", "http"]
    [http]
    origins = ["https://app.example.com", "http://localhost:3000"]
    hosts = "broker.example.com"
    timeout = "1m")");
  const core::Limits& limits = options.settings.limits;
  EXPECT_EQ(options.host, "::1");
  EXPECT_EQ(value_of(options, "port"), "5000");
  EXPECT_EQ(value_of(options, "frame_port"), "off");
  EXPECT_EQ(value_of(options, "http_port"), "5002");
  EXPECT_TRUE(options.allow_anonymous);
  EXPECT_TRUE(options.allow_plaintext_logins);
  EXPECT_EQ(options.settings.threads, 3);
  EXPECT_EQ(options.data, directory.path() / "state");
  EXPECT_EQ(options.max_disk, 2048 * core::kMiB);
  EXPECT_EQ(limits.max_memory, 1024 * core::kMiB);
  EXPECT_EQ(limits.max_payload, 1000);
  EXPECT_EQ(limits.max_backlog, 2 * core::kMiB);
  EXPECT_EQ(limits.max_subscriptions, 7);
  EXPECT_EQ(limits.slow_subscriber, core::SlowSubscriber::kDisconnect);
  EXPECT_EQ(options.settings.login_timeout.count(), 2000);
  EXPECT_EQ(options.settings.shutdown_timeout.count(), 0);
  EXPECT_EQ(options.log.format, LogFormat::kJson);
  EXPECT_EQ(options.log.level, LogLevel::kError);
  EXPECT_EQ(options.tls.certificate, directory.path() / "certs/c.pem");
  EXPECT_EQ(options.tls.key, "/keys/k.pem");
  EXPECT_EQ(options.tls.client_ca, directory.path() / "ca.pem");
  EXPECT_TRUE(options.tls.require_client_certificate);
  EXPECT_THAT(options.tls.ports, ElementsAre("http", "lines"));
  EXPECT_EQ(value_of(options, "http.origins"), "https://app.example.com,http://localhost:3000");
  EXPECT_EQ(value_of(options, "http.hosts"), "broker.example.com");
  EXPECT_EQ(value_of(options, "http.timeout"), "1m");
}

TEST_F(ConfigTest, ReadsUsersAndAnonymousRights) {
  const std::string text = kTlsTable + "client_ca = 'ca.pem'\n" + kUserAnn + R"(
    publish = ["orders.#", "room"]
    subscribe = ["prices.*"]
    queues = ["billing.#"]
    admin = true
    max_connections = 3
    max_subscriptions = 4
    [[users]]
    name = "sensor"
    [anonymous]
    subscribe = ["news.#"])";
  const auth::Access access = load(text).settings.access;
  ASSERT_EQ(access.users.size(), 2);
  const core::Rights& rights = access.users[0].rights;
  EXPECT_EQ(access.users[0].name, "ann");
  EXPECT_EQ(access.users[0].password_hash, kSampleHash);
  EXPECT_THAT(rights.publish, ElementsAre("orders.#", "room"));
  EXPECT_THAT(rights.subscribe, ElementsAre("prices.*"));
  EXPECT_THAT(rights.queues, ElementsAre("billing.#"));
  EXPECT_TRUE(rights.admin);
  EXPECT_EQ(rights.max_connections, 3);
  EXPECT_EQ(rights.max_subscriptions, 4);
  EXPECT_THAT(access.users[1].password_hash, IsEmpty());
  EXPECT_THAT(access.users[1].rights.publish, IsEmpty());
  EXPECT_FALSE(access.users[1].rights.admin);
  ASSERT_TRUE(access.anonymous);
  EXPECT_THAT(access.anonymous->rights.subscribe, ElementsAre("news.#"));

  EXPECT_FALSE(load(kUserAnn).settings.access.anonymous);
  EXPECT_TRUE(load("[anonymous]").settings.access.anonymous);
}

TEST_F(ConfigTest, TakesAFileAsPeopleTypeAndSaveIt) {
  const Options clean = load("max_memory = '1GiB'\nslow_subscriber = 'disconnect'\nport = 80\n" +
                             kTlsTable + "ports = ['http']");
  const Options typed = load(
      "\xEF\xBB\xBFMax-Memory\t= \" 1 gb \"\r\nSLOW_SUBSCRIBER='Disconnect' # why\r\nport = "
      "'80'\r\n"
      "\r\n[TLS]\r\n  Certificate = 'c.pem'\r\n  key = 'k.pem'\r\n  ports = [\r\n 'HTTP',\r\n]");
  EXPECT_THAT(changes_that_need_restart(clean, typed), IsEmpty());
  EXPECT_EQ(typed.tls.certificate, clean.tls.certificate);
}

TEST_F(ConfigTest, AnOverrideWinsAndIsPointedOut) {
  const Options options = load(
      "threads = 2\nport = 80\ndata = 'here'\nmax_payload = 9",
      {{"port", "90", "HOLLER_PORT"}, {"threads", "2", "--threads"}, {"data", "there", "--data"}});
  EXPECT_EQ(value_of(options, "port"), "90");
  EXPECT_EQ(value_of(options, "frame_port"), "91");
  EXPECT_EQ(options.settings.limits.max_payload, 9);
  EXPECT_EQ(options.data, "there");
  EXPECT_THAT(options.warnings,
              ElementsAre(HasSubstr(":2: port has no effect, because HOLLER_PORT"),
                          HasSubstr(":3: data has no effect, because --data")));
}

TEST_F(ConfigTest, AnUnknownKeyNamesTheLikelyOne) {
  expect_advice({
      {"\nmax_memroy = 1", 2, "unknown key \"max_memroy\"; did you mean max_memory?"},
      {"prot = 1", 1, "did you mean port?"},
      {"zebra = 1\naardvark = 1", 1, "--help"},
      {"[tls]\ncert = 'c'", 2, "did you mean certificate?"},
      {"[tls]\nzebra = 1", 2, "[tls] takes certificate, key, client_ca"},
      {"tls_key = 'k'", 1, "did you mean key, under [tls]?"},
      {"origins = []", 1, "it belongs under [http]"},
      {"[http]\nport = 80", 2, "did you mean http_port, at the top of the file"},
      {kUserAnn + "threads = 2", 4, "it belongs at the top of the file, before any table"},
      {kUserAnn + "subscibe = []", 4, "did you mean subscribe?"},
      {"[[user]]\nname = 'ann'", 1, "did you mean [[users]]?"},
      {"[[users]]\nusername = 'ann'", 2, "did you mean name?"},
      {"[[users]]\npassword = 'x'", 2, "`hollerd hash-password` prints in password_hash"},
      {"[anonymous]\nname = 'ann'", 2, "it belongs under [[users]]"},
  });
}

TEST_F(ConfigTest, ABadValueSaysWhatIsTaken) {
  expect_advice({
      {"\n\nport = 70000", 3, "port takes off or a number from 0 to 65535"},
      {"port = 1.5", 1, "port takes"},
      {"host = 'localhost:80'", 1, "without a port"},
      {"data = true", 1, "the path of a directory"},
      {"data = '~/holler'", 1, "without ~"},
      {"login_timeout = 30", 1, "with its unit"},
      {"login_timeout = '0s'", 1, "above 0"},
      {"log_format = 'xml'", 1, "text or json"},
      {"allow_anonymous = 'maybe'", 1, "true or false"},
      {"tls = true", 1, "write [tls] on a line"},
      {kTlsTable + "ports = []", 4, "one or more of lines, frames, http and amqp"},
      {kTlsTable + "ports = [4655]", 4, "one or more of lines, frames, http and amqp"},
      {"[http]\norigins = ['*']", 2, "such as https://app.example.com"},
      {"[http]\norigins = ['https://example.com/app']", 2, "without a path"},
      {"[http]\nhosts = ['example.com:80']", 2, "without a scheme or a port"},
      {"max_payload = 1\nmax-payload = 2", 2, "already set above"},
      {"\nmax_payload = '64MiB'", 2, "max_memory must be at least 32 times max_payload"},
      {"frame_port = 4657", 1, "http_port and frame_port are both 4657"},
      {"port = 65534", 1, "give http_port"},
      {"[tls]\ncertificate = 'c'", 2, "needs tls.key"},
      {"[tls]\nkey = 'k'", 2, "needs tls.certificate"},
      {kTlsTable + "client_certificates = 'required'", 4, "needs tls.client_ca"},
  });
}

TEST_F(ConfigTest, UsersAreChecked) {
  expect_advice({
      {"[users]\nname = 'ann'", 1, "double brackets"},
      {"users = ['ann']", 1, "double brackets"},
      {"\n[[users]]\nadmin = true", 2, "has no name"},
      {"[[users]]\nname = 'ann lee'", 2, "no blank or colon"},
      {"[[users]]\nname = '" + std::string(65, 'a') + "'", 2, "1 to 64"},
      {kUserAnn + kUserAnn, 5, "line 2 has a user \"ann\" too"},
      {"[[users]]\nname = 'ann'", 1, "cannot log in"},
      {"[[users]]\npassword_hash = ''", 2, "hollerd hash-password"},
      {"[[users]]\npassword_hash = '" + kSampleHash.substr(0, 40) + "'", 2, "the whole line"},
      {kUserAnn + "publish = 'a,b'", 4, "a list of patterns"},
      {kUserAnn + "subscribe = [\n'a',\n'a..b']", 6, "in subscribe, \"a..b\" has an empty word"},
      {"[anonymous]\nrole = 'x'", 2, "there is no role \"x\""},
      {"[anonymous]\nroles = ['x']", 2, "did you mean role?"},
      {"[anonymous]\nnamespaces = ['/', 'x']", 2, "there is no namespace \"x\""},
      {"[anonymous]\nnamespaces = []", 2, "a name, or a list"},
      {"[anonymous]\nsubscribe = ['user.{user}']", 1, "no name for {user}"},
      {"[anonymous]\nmanage = true", 2, "a list of patterns"},
      {"[[roles]]\nname = 'a'\npublish = ['user.{sub}.#']", 3, "the only placeholder"},
      {"[[roles]]\nadmin = true", 1, "this role has no name"},
      {"[[roles]]\nname = 'a'\n[[roles]]\nname = 'a'", 4, "line 2 has a role"},
      {"[[namespaces]]\nname = '*'", 1, "other than *"},
      {"[[namespaces]]\nname = 'a'\nmax_disk = 0", 3, "leave it out for no cap"},
      {"[[history]]\npattern = 'a'\nnamespace = 'x'", 3, "there is no namespace"},
      {"[[users]]\nname = 'a'\nsecret_hash = 'abc'", 3, "`hollerd secret`"},
      {"[tokens]\nsecret = 'abc'", 2, "name that in secret_file"},
      {"[tokens]\nissuer = 'abc'", 2, "needs secret_file"},
      {"[anonymous]\nqueues = ['a*']", 2, "in queues, \"a*\""},
      {kUserAnn + "admin = 'sure'", 4, "true or false"},
      {kUserAnn + "max_connections = 0", 4, "leave it out for no cap"},
      {kUserAnn + "max_subscriptions = -1", 4, "above 0"},
  });
}

TEST_F(ConfigTest, BadSyntaxNamesItsCause) {
  expect_advice({
      {"\nmax_memory = 1GiB", 2, "in straight quotes"},
      {"host = localhost", 1, "in straight quotes"},
      {"host = “localhost”", 1, "in straight quotes"},
      {"port: 80", 1, "key = value"},
      {"// port = 80", 1, "start a comment with #"},
      {"host = \"localhost\nport = 80", 1, "no closing quote"},
      {R"(data = "C:\holler")", 1, "backslash"},
      {"port = 1\nport = 2", 2, "already set above"},
      {"port = 1\rthreads = 2\r", 1, "CR alone"},
      {"\r\nport\u00A0= 1\r\n", 2, "special space"},
      {"[tls\n", 1, "write a heading"},
      {"[http]\nhosts = ['a' 'b']", 2, "write a list"},
      {std::string("\xFF\xFEp\0o\0", 6), 1, "save the file as UTF-8"},
  });
}

TEST_F(ConfigTest, NoKeyIsDeepEnoughToOverflowTheStack) {
  std::string longest = "a";
  while (longest.size() < 8'180) longest += ".a";
  expect_advice({
      {"[" + longest + "]\n" + longest + " = 1", 1, "unknown key"},
      {"\n" + longest + "." + longest + " = 1", 2, "a line may have 8KiB"},
  });
}

TEST_F(ConfigTest, NoErrorRepeatsASecret) {
  for (const std::string text : {
           "[[users]]\npassword = '987654321987654321987654321'",
           "[[users]]\npassword = 987654321987654321987654321",
           "[[users]]\npassword = tr987",
           "[[users]]\npassword_hash = '987'",
           "[[users]]\nname = 'ann:987'",
           "[[users]]\nann:987",
           "[tls]\nkey = '''-----BEGIN PRIVATE KEY-----\n987'''",
           "[tls]\nkey = '-----BEGIN PRIVATE KEY----- 987'",
           "\nhost = 'ann:987@localhost'",
       }) {
    EXPECT_THAT(refusal(text), AllOf(StartsWith("2: "), Not(HasSubstr("987"))));
  }
}

TEST(ConfigDamage, GivesOnePrintableLineWithoutTheHash) {
  const std::string whole = "port = 1\n" + kTlsTable + kUserAnn + "publish = ['a.#', \"b\"]\n" +
                            "[[queues]]\nname = 'q'\npatterns = ['a']\nttl = "
                            "'1s'\n[[history]]\npattern = 'a'\ncount = 5\n";
  const std::string bytes = "\n\r\"'[]{}=.,#\\ \x1b\xff";
  std::mt19937 random(1);
  Options defaults(built_in_protocols);
  const std::vector<core::Setting> settings = settings_of(defaults);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string text = whole;
    const std::size_t at = random() % text.size();
    const std::size_t size = random() % 3;
    text.replace(at, size, 1, bytes[random() % bytes.size()]);
    try {
      parse_config(text, "f", settings);
    } catch (const std::runtime_error& error) {
      ++refused;
      EXPECT_TRUE(core::is_printable(error.what())) << text;
      EXPECT_THAT(error.what(), AllOf(testing::MatchesRegex("f:[1-9][0-9]*: .*"),
                                      Not(testing::ContainsRegex("c2Fsd|aGFza"))));
    }
  }
  EXPECT_GT(refused, 250);
}

TEST_F(ConfigTest, TellsWhichChangesNeedARestart) {
  const Options running = load("max_backlog = '1MiB'\n" + kTlsTable);
  const auto changes = [&](const std::string& text) {
    return changes_that_need_restart(running, load(text));
  };
  EXPECT_THAT(
      changes("max_backlog = '1024k'\n[tls]\ncertificate = 'new'\nkey = 'new'\n" + kUserAnn),
      IsEmpty());
  EXPECT_THAT(changes("max_backlog = '1MiB'\n" + kTlsTable + "[http]\ntimeout = '1s'"),
              ElementsAre("http.timeout"));
  EXPECT_THAT(changes("threads = 2\n" + kTlsTable), ElementsAre("threads", "max_backlog"));
  EXPECT_THAT(changes("max_backlog = '1MiB'"),
              ElementsAre("tls.certificate", "tls.key", "tls.ports"));
}

TEST_F(ConfigTest, ANetworkNeedsUsersAndTheirPasswordsNeedTls) {
  const auto on = [&](const std::string& host, const std::string& text) {
    return check_exposure(load(text), net::resolve(host));
  };
  EXPECT_THAT(on("127.0.0.1", ""), IsEmpty());
  EXPECT_THAT(on("127.0.0.1", kUserAnn), IsEmpty());
  EXPECT_THROW(on("0.0.0.0", kTlsTable), std::runtime_error);
  EXPECT_THROW(on("0.0.0.0", "[anonymous]\npublish = ['#']"), std::runtime_error);
  EXPECT_THAT(on("0.0.0.0", "allow_anonymous = true"), IsEmpty());
  const auto refused = [](const char* ports) {
    return testing::ThrowsMessage<std::runtime_error>(HasSubstr(ports));
  };
  EXPECT_THAT([&] { on("0.0.0.0", kUserAnn); }, refused("no TLS for lines, frames, http;"));
  EXPECT_THAT(on("0.0.0.0", "allow_plaintext_logins = true\n" + kUserAnn),
              ElementsAre(HasSubstr("no TLS for lines, frames, http")));
  EXPECT_THAT(on("0.0.0.0", kUserAnn + kTlsTable), IsEmpty());
  EXPECT_THAT(
      [&] { on("0.0.0.0", "frame_port = 'off'\n" + kUserAnn + kTlsTable + "ports = ['lines']"); },
      refused("no TLS for http;"));
}

}  // namespace
}  // namespace holler::app
