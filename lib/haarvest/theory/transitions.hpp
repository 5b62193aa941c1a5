// The discontinuities of a model's error as a function of one key.
#pragma once

#include <vector>

#include "haarvest/numeric/types.hpp"

namespace haarvest {

/// Each is NaN if there is no such jump in the range.
struct Thresholds {
  double algorithmic = quiet_nan;  ///< where the error of message passing jumps
  double optimal = quiet_nan;      ///< where the Bayes-optimal error jumps
  double spinodal = quiet_nan;     ///< where the fixed point nearest to the truth appears
  double l1 = quiet_nan;           ///< for a sparse prior: where basis pursuit starts to succeed

  /// Calls `visit(name, description, member)` for each. Its result variable is `threshold_` + name.
  static void for_each_variable(const auto& visit) {
    visit("algorithmic", "algorithmic threshold", &Thresholds::algorithmic);
    visit("optimal", "optimal threshold", &Thresholds::optimal);
    visit("spinodal", "spinodal threshold", &Thresholds::spinodal);
    visit("l1", "threshold of basis pursuit", &Thresholds::l1);
  }

  void serialize(auto& archive, unsigned /*version*/) {
    for_each_variable([&](auto /*name*/, auto /*description*/, auto member) { archive& this->*member; });
  }
};

/// Two close values of the key, one on each side of a jump.
struct Jump {
  double below;
  double above;

  void serialize(auto& archive, unsigned /*version*/) { archive & below & above; }
};

struct Transitions {
  Thresholds thresholds;    ///< of several jumps of one kind, the one to the lowest error
  std::vector<Jump> jumps;  ///< all of message passing and of the Bayes optimum, ascending

  void serialize(auto& archive, unsigned /*version*/) { archive & thresholds & jumps; }
};

}  // namespace haarvest
