// Test priors, constructed through the registry.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "haarvest/experiment/model.hpp"

namespace haarvest {

/// A row of a table.
struct Row {
  double weight;
  std::complex<double> mean;
  double variance;
};

inline std::shared_ptr<const Prior> make_named_prior(const std::string& name, Field field,
                                                     double sparsity = 0.2) {
  Model model;
  model.field = field;
  model.parameters.values["sparsity"] = sparsity;
  return static_cast<const Entry<Prior>*>(find_component("prior", name))->make(model);
}

inline std::shared_ptr<const Prior> make_table_prior(Field field, const std::vector<Row>& rows) {
  Array table{.shape = {std::ssize(rows), 4}, .values = {}};
  for (const Row& row : rows) {
    table.values.insert(table.values.end(), {row.weight, row.mean.real(), row.mean.imag(), row.variance});
  }
  Model model;
  model.field = field;
  model.parameters.values["prior"] = model.prior_name = "mine";
  model.parameters.arrays["mine"] = std::make_shared<Array>(table);
  return static_cast<const Entry<Prior>*>(find_component("prior", "mine", model.parameters))->make(model);
}

inline std::vector<Row> make_psk_rows(int order) {
  std::vector<Row> rows(order);
  for (int k = 0; k < order; ++k) rows[k] = {1, std::polar(1.0, 2 * std::numbers::pi * k / order), 0};
  return rows;
}

struct Example {
  std::string name;
  Field field;
  std::shared_ptr<const Prior> prior;
  std::vector<Row> rows;  ///< the same distribution, unscaled; empty if there is no reference
};

inline void PrintTo(const Example& example, std::ostream* out) { *out << example.name; }

/// Every registered prior in each of its fields, and tables of each kind.
inline std::vector<Example> make_examples() {
  std::vector<Example> all;
  for (const Field field : {Field::real, Field::complex}) {
    const std::string suffix = field == Field::real ? "_real" : "_complex";
    for (const Entry<Prior>& entry : get_registry<Prior>()) {
      if (entry.name == table_prior_name || (entry.field && entry.field != field)) continue;
      Example example{entry.name + suffix, field, make_named_prior(entry.name, field), {}};
      for (const Symbol& s : example.prior->alphabet()) example.rows.push_back({s.probability, s.value, 0});
      if (entry.name == "gaussian") example.rows = {{1, 0, 1}};
      if (entry.name == "bernoulli_gaussian") example.rows = {{0.8, 0, 0}, {0.2, 0, 1}};
      all.push_back(example);
    }
    const auto add_table = [&](const std::string& name, const std::vector<Row>& rows) {
      all.push_back({name + suffix, field, make_table_prior(field, rows), rows});
    };
    const std::complex<double> rotation = field == Field::real ? 1 : std::polar(1.0, 1.0);
    add_table("on_off", {{9, 0, 0}, {1, 1, 0}});
    add_table("three_scales", {{5, 0, 1e-3}, {3, 0, 0.1}, {1, 0, 4}});
    add_table("lopsided", {{3, -1, 0}, {2, 2.0 * rotation, 0.05}, {1, 0.5, 2}});
    if (field == Field::complex) add_table("ring", make_psk_rows(8));
  }
  return all;
}

inline std::string get_example_name(const ::testing::TestParamInfo<Example>& info) { return info.param.name; }

}  // namespace haarvest
