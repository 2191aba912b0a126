#include "broker/protocols/http/codec/request_reader.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>
#include <utility>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "proto/hello_sniffer.h"

namespace holler::http {

namespace beast = boost::beast;

// Beast needs unused bytes to be passed again, and does not limit a chunk's size line or trailers.
// So this class buffers whole lines for it, and passes only the bytes of a body straight through.
class RequestReader::Parser final : private beast::http::basic_parser<true> {
 public:
  explicit Parser(std::size_t max_body) : max_body_(max_body) {
    header_limit(kMaxHeadSize);
    body_limit(max_body);
  }

  Step read(std::string_view& input) {
    while (!failure_ && !is_done() && !input.empty()) {
      const bool had_head = is_header_done();
      data_left_ > 0 ? read_data(input) : read_line(input);
      if (!failure_ && !had_head && is_header_done()) return finish_head();
    }
    if (failure_) return Step::kRefused;
    return is_done() ? Step::kComplete : Step::kNeedMore;
  }

 private:
  friend class RequestReader;
  using Code = core::ErrorCode;
  using Text = beast::string_view;
  using Result = beast::error_code;

  static constexpr std::size_t kMaxFields = 200;

  void refuse(Code code, std::string text, int status = 400) {
    if (!failure_) failure_ = {status, {code, std::move(text)}};
  }

  std::size_t parse(std::string_view bytes) {
    Result result;
    const std::size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), result);
    if (result == beast::http::error::body_limit) {
      failure_ = {413, core::payload_too_long(max_body_)};
    } else if (result && result != beast::http::error::need_more) {
      refuse(Code::kSyntax, "this is not valid HTTP/1.1: " + result.message());
    }
    return used;
  }

  void read_data(std::string_view& input) {
    const std::size_t used = parse(input);
    data_left_ -= used;
    input.remove_prefix(used);
  }

  void read_line(std::string_view& input) {
    const std::size_t line_size = std::min(input.find('\n'), input.size() - 1) + 1;
    const std::string_view piece =
        input.substr(0, std::min(line_size, kMaxHeadSize + 1 - lines_.size()));
    input.remove_prefix(piece.size());
    lines_.append(piece);
    if (!has_request_line_) check_first_bytes(piece);
    if (lines_.size() > kMaxHeadSize) {
      refuse(Code::kTooLong, "a request's head may have " + core::format_size(kMaxHeadSize), 431);
    }
    if (!failure_ && lines_.ends_with('\n')) end_line();
  }

  void check_first_bytes(std::string_view piece) {
    if (hello_.check(piece) == wire::HelloSniffer::Result::kHello) {
      refuse(Code::kWrongProtocol, "frames");
    }
    if (lines_.starts_with("\x16\x03")) refuse(Code::kWrongProtocol, "TLS");
  }

  void end_line() {
    if (!has_request_line_) {
      if (lines_ == "\r\n" || lines_ == "\n") {
        lines_.clear();
        return;
      }
      has_request_line_ = true;
      if (lines_.find(" HTTP/") == std::string::npos) refuse(Code::kWrongProtocol, "lines");
    }
    if (!lines_.ends_with("\r\n")) refuse(Code::kSyntax, "HTTP ends its lines with CR LF");
    if (failure_) return;
    if (is_header_done()) {
      lines_.erase(0, parse(lines_));
    } else if (lines_.ends_with("\r\n\r\n")) {
      head_size_ = parse(std::exchange(lines_, {}));
      if (!is_header_done()) refuse(Code::kSyntax, "this is not valid HTTP/1.1");
    }
  }

  Step finish_head() {
    request_.keep_alive = keep_alive();
    data_left_ = content_length().value_or(0);
    // With two of these, a proxy and the broker might each use a different one.
    for (const std::string_view name : {"host", "origin", "authorization", "transfer-encoding"}) {
      if (std::ranges::count(request_.fields, name, &Field::name) > 1) {
        refuse(Code::kSyntax, "a request may have one " + std::string(name) + " field");
      }
    }
    // Beast would take the body of any other coding for the next request.
    if (const auto coding = request_.field("transfer-encoding");
        coding && !(request_.is_http_1_1 && core::equal_ignoring_case(*coding, "chunked"))) {
      refuse(Code::kSyntax, "the only Transfer-Encoding is chunked, in HTTP/1.1");
    }
    if (request_.is_http_1_1 && !request_.field("host")) {
      refuse(Code::kSyntax, "a request needs a Host field");
    }
    return failure_ ? Step::kRefused : Step::kHead;
  }

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Result&) override {
    std::string_view rest(target.data(), target.size());
    // An absolute URL, as sent to proxies. Its host replaces the Host field.
    if (rest.starts_with("http://") || rest.starts_with("https://")) {
      rest.remove_prefix(rest.find("//") + 2);
      const std::string_view host = rest.substr(0, rest.find_first_of("/?"));
      request_.fields.push_back({"host", std::string(host)});
      rest.remove_prefix(host.size());
      target_has_host_ = true;
    }
    request_.method.assign(method.data(), method.size());
    request_.path = core::take_until(rest, '?');
    if (request_.path.empty()) request_.path = "/";
    request_.query = rest;
    request_.is_http_1_1 = version == 11;
  }

  void on_field_impl(beast::http::field known, Text name, Text value, Result&) override {
    const bool is_trailer = is_header_done();
    if (is_trailer || (known == beast::http::field::host && target_has_host_)) return;
    if (request_.fields.size() == kMaxFields) {
      refuse(Code::kTooLong, "a request may have " + std::to_string(kMaxFields) + " fields", 431);
      return;
    }
    Field& field = request_.fields.emplace_back(Field{std::string(name), std::string(value)});
    std::ranges::transform(field.name, field.name.begin(), core::to_lower);
  }

  std::size_t on_body_impl(Text data, Result&) override {
    if (keeps_body_) request_.body.append(data.data(), data.size());
    return data.size();
  }
  void on_chunk_header_impl(std::uint64_t size, Text, Result&) override { data_left_ = size; }
  std::size_t on_chunk_body_impl(std::uint64_t, Text data, Result& result) override {
    return on_body_impl(data, result);
  }

#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field, Text, Text, Result&) override {}
#endif
  void on_response_impl(int, Text, int, Result&) override {}
  void on_header_impl(Result&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Result&) override {}
  void on_finish_impl(Result&) override {}

  const std::size_t max_body_;
  Request request_;
  std::optional<Failure> failure_;
  std::string lines_;
  wire::HelloSniffer hello_;
  std::uint64_t data_left_ = 0;  // Of the body or the chunk.
  std::size_t head_size_ = 0;
  bool has_request_line_ = false;
  bool target_has_host_ = false;
  bool keeps_body_ = true;
};

RequestReader::RequestReader(std::size_t max_body) : parser_(std::make_unique<Parser>(max_body)) {}

RequestReader::~RequestReader() = default;

RequestReader::Step RequestReader::read(std::string_view& input) { return parser_->read(input); }

void RequestReader::ignore_body() { parser_->keeps_body_ = false; }

bool RequestReader::has_begun() const {
  return parser_->has_request_line_ || (!parser_->lines_.empty() && parser_->lines_ != "\r");
}

bool RequestReader::awaits_body() const { return parser_->is_header_done() && !parser_->is_done(); }

std::size_t RequestReader::size() const {
  return parser_->head_size_ + parser_->lines_.size() + parser_->request_.body.size();
}

Request& RequestReader::request() { return parser_->request_; }

const RequestReader::Failure& RequestReader::failure() const { return *parser_->failure_; }

}  // namespace holler::http
