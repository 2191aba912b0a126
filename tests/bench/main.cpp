#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "tests/bench/options.h"
#include "tests/bench/report.h"
#include "tests/bench/runner.h"

namespace holler::bench {
namespace {

using Names = std::vector<std::string>;

bool has(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

Names row_names(const std::vector<Row>& rows) {
  Names names;
  for (const Row& row : rows) {
    if (!has(names, row.group)) names.push_back(row.group);
    names.push_back(row.name);
  }
  return names;
}

Names broker_names() {
  Names names;
  for (const Contestant& contestant : all_contestants({})) names.push_back(contestant.name);
  return names;
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) throw std::runtime_error("cannot write " + path.string());
  fmt::print(stderr, "wrote {}\n", path.string());
}

bool has_failure(const RowResult& result) {
  return std::ranges::any_of(result.entries,
                             [](const Entry& entry) { return entry.failure.has_value(); });
}

int run(const Options& options, std::vector<Row> rows) {
  std::erase_if(rows, [&chosen = options.rows](const Row& row) {
    if (has(chosen, row.name)) return false;
    return row.only_by_name || (!chosen.empty() && !has(chosen, row.group));
  });
  std::vector<Contestant> contestants = all_contestants(options.programs);
  std::erase_if(contestants, [&chosen = options.brokers](const Contestant& contestant) {
    return !chosen.empty() && !has(chosen, contestant.name);
  });
  const std::filesystem::path out = options.out;
  std::filesystem::create_directories(out);

  const Results results = run_rows(rows, std::move(contestants), options.settings);
  if (results.rows.empty()) throw std::runtime_error("none of these brokers runs these rows");
  const std::string tables = result_tables(results);
  fmt::print("\n{}", tables);
  checked(std::fflush(stdout), "stdout");
  write_file(out / "results.md", "# Benchmark results\n\n" + tables + method_notes(results));
  write_file(out / "results.svg", chart(results));
  return std::ranges::any_of(results.rows, has_failure) ? 1 : 0;
}

int run(int argc, char** argv) {
  std::vector<Row> rows = speed_rows();
  for (Row& row : library_rows()) rows.push_back(std::move(row));
  for (Row& row : security_rows()) rows.push_back(std::move(row));
  for (Row& row : durable_rows()) rows.push_back(std::move(row));
  for (Row& row : growth_rows()) rows.push_back(std::move(row));
  for (Row& row : cluster_rows()) rows.push_back(std::move(row));
  const auto parsed = parse_options(argc, argv, row_names(rows), broker_names());
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return run(std::get<Options>(parsed), std::move(rows));
}

}  // namespace
}  // namespace holler::bench

int main(int argc, char** argv) {
  try {
    return holler::bench::run(argc, argv);
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "holler-bench: %s\n", error.what()));
    return 1;
  }
}
