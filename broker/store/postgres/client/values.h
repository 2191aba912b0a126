#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>

#include "broker/core/message/owned_message.h"

// The results of statements and their arguments, in PostgreSQL's binary format.
namespace holler::postgres {

// A view of one row of a Result.
class Row {
 public:
  bool is_null(int column) const { return PQgetisnull(result_, index_, column) != 0; }
  // Of a boolean, or an integer of any width; 0 for NULL. A sum() needs a cast to bigint.
  std::int64_t number(int column = 0) const;
  std::size_t amount(int column = 0) const { return static_cast<std::size_t>(number(column)); }
  bool flag(int column = 0) const { return number(column) != 0; }
  core::Duration duration(int column) const { return core::Duration(number(column)); }
  core::Time time(int column) const { return core::Time(duration(column) - skew_); }
  std::string_view bytes(int column) const;
  std::string text(int column) const { return std::string(bytes(column)); }

 private:
  friend class Result;

  Row(const PGresult* result, int index, core::Duration skew)
      : result_(result), index_(index), skew_(skew) {}

  const PGresult* result_;
  int index_;
  core::Duration skew_;  // How far the server's clock is ahead.
};

// The rows of one statement. Most statements return one, so it can be read as its own first row.
class Result : public Row {
 public:
  struct Iterator {
    Row operator*() const { return result->at(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;

    const Result* result;
    int index;
  };

  explicit Result(PGresult* handle = nullptr, core::Duration skew = {})
      : Row(handle, 0, skew), handle_(handle, PQclear) {}

  const PGresult* handle() const { return handle_.get(); }
  int size() const { return PQntuples(handle()); }
  bool empty() const { return size() == 0; }
  Row at(int index) const { return {handle(), index, skew_}; }
  Row back() const { return at(size() - 1); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> handle_;
};

// An argument of type bigint[] (Numbers) or bytea[] (Blobs), for unnest() and ANY().
template <class Element>
class Array {
 public:
  void add(Element element);
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::string& encoded() const { return encoded_; }

 private:
  std::string encoded_;
  std::size_t size_ = 0;
};
using Numbers = Array<std::int64_t>;
using Blobs = Array<std::string_view>;

// Rows to give to unnest(). As an argument it fills one parameter for each of its columns.
template <class... Arrays>
struct Columns {
  void add(const auto&... row) {
    std::apply([&](Arrays&... column) { (column.add(row), ...); }, arrays);
  }
  std::size_t size() const { return std::get<0>(arrays).size(); }
  bool empty() const { return size() == 0; }

  std::tuple<Arrays...> arrays;
};

// One argument, encoded. It may refer to the value that it was made from.
struct Parameter {
  explicit Parameter(std::int64_t value);
  explicit Parameter(std::string_view value);
  explicit Parameter(const Numbers& values);
  explicit Parameter(const Blobs& values);

  // Never a null pointer, which would be NULL.
  std::string_view bytes() const { return borrowed.empty() ? own : borrowed; }

  Oid type;
  std::string own;
  std::string_view borrowed;
};

}  // namespace holler::postgres
