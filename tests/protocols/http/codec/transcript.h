#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/http/codec/request_reader.h"

namespace holler::http {

struct Reading {
  std::vector<Request> requests;
  std::optional<RequestReader::Failure> failure;

  // All of it, for comparing.
  std::string text() const {
    std::string all;
    for (const Request& request : requests) {
      all += request.method + ' ' + request.path + '?' + request.query;
      for (const auto& [name, value] : request.fields) all.append(" ").append(name) += '=' + value;
      all += " [" + request.body + "]\n";
    }
    return failure ? all + std::to_string(failure->status) + ' ' + failure->error.text : all;
  }
};

// Reads requests from `bytes`, which arrive `piece` at a time.
inline Reading read_requests(std::string_view bytes, std::size_t piece, std::size_t max_body) {
  Reading reading;
  std::optional<RequestReader> reader(max_body);
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    // A copy, so that a sanitizer sees any read past its end.
    const std::string_view part = bytes.substr(at, piece);
    const std::vector<char> copy(part.begin(), part.end());
    std::string_view input(copy.data(), copy.size());
    using enum RequestReader::Step;
    for (auto step = reader->read(input); step != kNeedMore; step = reader->read(input)) {
      if (step == kRefused) {
        reading.failure = reader->failure();
        return reading;
      }
      if (step != kComplete) continue;
      reading.requests.push_back(std::move(reader->request()));
      reader.emplace(max_body);
    }
  }
  return reading;
}

}  // namespace holler::http
