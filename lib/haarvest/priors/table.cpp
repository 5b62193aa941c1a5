// A user-defined Gaussian mixture: the table that `prior` names, scaled to unit power.
#include <cmath>
#include <format>

#include "haarvest/priors/mixture.hpp"
#include "haarvest/registry/model.hpp"
#include "haarvest/registry/object_cache.hpp"

namespace haarvest {
namespace {

std::shared_ptr<const Prior> make_table_prior(const Model& model) {
  const std::vector<double>& values = model.parameters.get_array("prior")->values;
  const auto require = [&](bool condition, std::string_view problem) {
    if (!condition) throw InvalidInput(std::format("`priors.{}`: {}", model.prior_name, problem));
  };
  const std::size_t rows = values.size() / 4;
  require(rows <= max_components,
          std::format("`weights` has {} entries, and the limit is {}", rows, max_components));

  std::vector<MixtureComponent> components;
  for (std::size_t row = 0; row < rows; ++row) {
    const MixtureComponent input{values[4 * row], values[4 * row + 1], values[4 * row + 2],
                                 values[4 * row + 3]};
    for (const auto& [key, value] : {std::pair{"weights", input.weight}, {"variances", input.variance}}) {
      require(std::isfinite(value) && value >= 0,
              std::format("`{}` must be finite and non-negative, not {}", key, to_string(value)));
    }
    require(std::isfinite(input.re) && std::isfinite(input.im),
            std::format("`means` must be finite, not ({:g}, {:g})", input.re, input.im));
    require(input.im == 0 || model.field == Field::complex, "complex `means` need `field` = \"complex\"");
    if (input.weight == 0) continue;
    merge_component(components, input, [&](const MixtureComponent& existing) {
      return existing.mean() == input.mean() && existing.variance == input.variance;
    });
  }
  require(!components.empty(), "at least one of the `weights` must be above 0");
  require(components.size() > 1 || components[0].variance > 0,
          "a single point mass makes x deterministic: add other `means`, or `variances` above 0");

  double weight = 0;
  double power = 0;
  for (const MixtureComponent& component : components) weight += component.weight;
  for (MixtureComponent& component : components) {
    component.weight /= weight;
    require(component.weight >= 1e-9,
            std::format("each of the `weights` must be 0 or at least 1e-9 of their sum, not {:g}",
                        component.weight));
    power += component.weight * (std::norm(component.mean()) + component.variance);
  }
  require(std::isnormal(power), "`means` and `variances` are too large or too small to scale to unit power");
  for (MixtureComponent& component : components) {
    component.re /= std::sqrt(power);
    component.im /= std::sqrt(power);
    component.variance /= power;
  }
  return make_cached<Mixture>(model.field, components);
}

const Registration<Prior> table({.name = std::string(table_prior_name),
                                 .help = "a job's own Gaussian mixture",
                                 .revision = "1"},
                                make_table_prior);

}  // namespace
}  // namespace haarvest
