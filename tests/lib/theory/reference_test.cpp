#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "haarvest/theory/prediction.hpp"
#include "tests/lib/theory/models.hpp"

namespace haarvest {
namespace {

/// The cells that are not empty, by column.
using Row = std::map<std::string, std::string>;

std::vector<Row> read_reference(const std::string& name) {
  std::ifstream file(TESTS_DIRECTORY "/reference/" + name);
  std::string header;
  file >> header;
  std::vector<Row> rows;
  for (std::string line; file >> line;) {
    std::istringstream columns(header);
    std::istringstream cells(line);
    Row& row = rows.emplace_back();
    for (std::string column, cell; std::getline(columns, column, ',') && std::getline(cells, cell, ',');) {
      if (!cell.empty()) row[column] = cell;
    }
  }
  return rows;
}

Parameters parse_parameters(const Row& row) {
  Parameters parameters;
  for (const auto& [key, text] : row) {
    if (key == "matrix" || key == "prior" || key == "channel" || key == "field") {
      parameters.values[key] = text;
    } else if (key == "inputs" || key == "outputs" || key == "bits") {
      parameters.values[key] = std::int64_t{std::stoi(text)};
    } else {
      parameters.values[key] = std::stod(text);
    }
  }
  return parameters;
}

TEST(Reference, FixedPoints) {
  const std::vector<Row> rows = read_reference("fixed_points.csv");
  ASSERT_EQ(rows.size(), 35);
  for (const Row& row : rows) {
    const Model model = make_model(parse_parameters(row));

    const Prediction prediction = predict(model);

    const std::map<std::string, double> actual = {{"theory_mse", prediction.decoder.mse},
                                                  {"theory_ber", prediction.decoder.ber},
                                                  {"replica_mse", prediction.replica_mse},
                                                  {"replica_ber", prediction.replica_ber},
                                                  {"mutual_information", prediction.mutual_information}};
    for (const auto& [column, value] : actual) {
      if (!row.contains(column)) continue;
      EXPECT_NEAR(value / std::stod(row.at(column)), 1, 1e-6) << column << " " << describe(model.parameters);
    }
  }
}

TEST(Reference, StateEvolution) {
  const std::vector<Row> rows = read_reference("state_evolution.csv");
  ASSERT_EQ(rows.size(), 140);
  for (const Row& row : rows) {
    Row keys = {{"prior", "bernoulli_gaussian"}, {"sparsity", "0.4"}, {"snr_db", "50"}, {"field", "complex"}};
    keys.insert(row.begin(), row.end());
    const auto error = [&](const char* decoder, const char* matrix, const char* column) {
      const Model model = make_model(parse_parameters(keys).with("decoder", decoder).with("matrix", matrix));
      const std::vector<double> trace = model.algorithm->traits.forecast(model).mse_trace;
      const double mse = trace.at(std::min<std::size_t>(std::stoi(row.at("iteration")), trace.size()) - 1);
      return mse / std::stod(row.at(column)) - 1;
    };

    EXPECT_NEAR(error("turbo", "dft", "turbo_dft"), 0, 1e-6)
        << row.at("inputs") << " " << row.at("iteration");
    EXPECT_NEAR(error("amp", "gaussian", "amp_gaussian"), 0, 1e-6)
        << row.at("inputs") << " " << row.at("iteration");
  }
}

}  // namespace
}  // namespace haarvest
