#include "haarvest/registry/key.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "haarvest/text/join.hpp"

namespace haarvest {

void Key::check(const Value& value) const {
  const Parameters parameters{{{name, value}}};
  if (kind != Kind::integer && kind != Kind::real) {
    const std::string& text = parameters.get_string(name);
    if (choices.empty() || std::ranges::contains(choices, text)) return;
    throw InvalidInput(std::format("`{}` must be one of {}, not \"{}\"", name, join(choices, ", "), text));
  }
  const double number =
      kind == Kind::integer ? static_cast<double>(parameters.get_integer(name)) : parameters.real(name);
  const auto throw_out_of_range = [&](const char* relation, double bound) {
    const std::string expected = std::isinf(bound) ? "finite" : relation + to_string(bound);
    throw InvalidInput(std::format("`{}` must be {}, not {}", name, expected, to_string(value)));
  };
  if (std::isnan(number)) throw InvalidInput(std::format("`{}` must be a number, not NaN", name));
  if (number < low.value || (number == low.value && !low.inclusive))
    throw_out_of_range(low.inclusive ? "at least " : "above ", low.value);
  if (number > high.value || (number == high.value && !high.inclusive))
    throw_out_of_range(high.inclusive ? "at most " : "below ", high.value);
}

}  // namespace haarvest
