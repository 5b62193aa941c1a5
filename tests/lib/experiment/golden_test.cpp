// Pins one trial of each component, so that any change to a random stream or an algorithm requires a new
// revision. A row of reference/golden_trials.txt is "keys | revisions | values".
#include <gmock/gmock.h>

#include <format>
#include <fstream>
#include <iterator>
#include <set>

#include "haarvest/experiment/stream_key.hpp"
#include "tests/support/simulation.hpp"

namespace haarvest::testing {
namespace {

struct Row {
  std::string keys, revisions;
  std::vector<double> values;
};

std::vector<Row> read_golden_rows() {
  std::ifstream file(TESTS_DIRECTORY "/reference/golden_trials.txt");
  std::vector<Row> rows;
  for (Row row; std::getline(file >> std::ws, row.keys, '|') && std::getline(file, row.revisions, '|');) {
    std::string text;
    std::getline(file, text);
    std::istringstream values(text);
    row.values.assign(std::istream_iterator<double>(values), {});
    rows.push_back(row);
  }
  return rows;
}

Model make_row_model(const Row& row) {
  Parameters parameters =
      parse_parameters("snr_db=12 iterations=6 tolerance=0 arithmetic=double " + row.keys);
  Array dataset{{3, 40, 36}, std::vector<double>(3 * 40 * 36)};
  for (std::size_t k = 0; k < dataset.values.size(); ++k)
    dataset.values[k] = std::sin(static_cast<double>(k * k));
  parameters.arrays["stack"] = std::make_shared<Array>(dataset);
  parameters.arrays["mixture"] = std::make_shared<Array>(Array{{2, 4}, {3, -1, 0, 0, 1, 2, 0, 0.5}});
  return make_model(parameters);
}

/// A checksum that depends on every entry and its index.
double compute_checksum(const Array& array) {
  double sum = 0;
  for (std::size_t k = 0; k < array.values.size(); ++k)
    sum += array.values[k] * std::cos(static_cast<double>(k));
  return sum;
}

TEST(GoldenTrials, ChangeOnlyWithARevision) {
  for (const Row& row : read_golden_rows()) {
    const Model model = make_row_model(row);
    std::string revisions = " ";
    for (const Revision& part : get_revisions(model)) revisions += part.revision + " ";

    const Replay trial = make_experiment(model)->replay(21);

    const std::vector<double> values = {compute_checksum(trial.x), trial.outcome.mse.front(),
                                        trial.outcome.mse.back(),
                                        static_cast<double>(trial.outcome.bit_errors.back())};
    const std::string current_row = std::format("{}|{}| {:.9g} {:.9g} {:.9g} {:.9g}", row.keys, revisions,
                                                values[0], values[1], values[2], values[3]);
    if (revisions != row.revisions) {
      ADD_FAILURE() << "A revision is new. The row is now:\n" << current_row;
      continue;
    }
    EXPECT_THAT(values, ::testing::Pointwise(::testing::DoubleNear(2e-5), row.values))
        << "Raise the revision of the part that changed, and say so in the changelog. The row is now:\n"
        << current_row;
  }
}

TEST(GoldenTrials, CoverEveryComponent) {
  std::set<std::pair<std::string, std::string>> pinned = {{"decoder", "echo"}};  // registered by a test
  for (const Row& row : read_golden_rows()) {
    for (const Revision& part : get_revisions(make_row_model(row))) pinned.emplace(part.part, part.name);
  }

  for (const std::string_view part : component_keys) {
    for (const Description* component : get_components(part)) {
      EXPECT_TRUE(pinned.contains({std::string(part), component->name})) << component->name;
    }
  }
}

}  // namespace
}  // namespace haarvest::testing
