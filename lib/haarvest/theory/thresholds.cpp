#include "haarvest/theory/thresholds.hpp"

#include <algorithm>
#include <cmath>

#include "haarvest/theory/large_system_limit.hpp"
#include "haarvest/theory/lasso_theory.hpp"
#include "haarvest/theory/replica.hpp"

namespace haarvest {
namespace {

/// Intervals on which ln q changes by less than this are not refined.
constexpr double min_jump = 0.02;

constexpr double max_log_snr = 1000;

/// With more large systems than this each jump is small, so only the thresholds are reported as jumps.
constexpr std::size_t max_systems_with_jumps = 4;

/// The tracked fixed points: the worst, the Bayes-optimal and the best.
enum Branch : std::uint8_t { algorithmic, optimal, spinodal };
constexpr std::array branches = {algorithmic, optimal, spinodal};

/// The fixed points at one value of the key, as ln q. SNR ∞ and SNR 0 map to ±max_log_snr.
struct Phase {
  double value;
  std::vector<double> log_snrs = {};
  std::array<double, branches.size()> selected = {quiet_nan, quiet_nan, quiet_nan};
};

double to_log_snr(double snr) { return std::clamp(std::log(snr), -max_log_snr, max_log_snr); }

/// Whether the fixed point that `to` selects also exists in `from`, but is not selected there. That
/// distinguishes a jump from a steep continuous change. A departure from SNR 0 counts even if continuous.
bool switches_branch(const Phase& from, const Phase& to, Branch branch) {
  if (from.selected[branch] == -max_log_snr) return to.selected[branch] > -max_log_snr;
  const auto distance = [&](double log_snr) { return std::abs(log_snr - to.selected[branch]); };
  const auto nearer = [&](double log_snr) { return distance(log_snr) < distance(from.selected[branch]); };
  return std::ranges::any_of(from.log_snrs, nearer);
}

/// The jump of one branch to its minimum error.
struct Threshold {
  double value = quiet_nan;
  Jump jump = {quiet_nan, quiet_nan};
  bool improves_upwards = true;  ///< the error is lower at the higher value of the key
  double log_snr = -infinity;    ///< on the better side
};

/// For one large system: bisects each interval until all branches are linear on it or a jump is bracketed.
class TransitionSearch {
 public:
  TransitionSearch(const ModelFamily& family, std::size_t system, double low, double high)
      : family_(family), system_index_(system), integer_valued_(family.integer_valued) {
    constexpr int intervals = 8;
    const bool geometric = low > 0 && high > 30 * low;
    Phase left = solve_phase(low);
    for (int i = 1; i <= intervals; ++i) {
      const double fraction = static_cast<double>(i) / intervals;
      const double value = geometric ? low * std::pow(high / low, fraction) : std::lerp(low, high, fraction);
      Phase right = solve_phase(i == intervals ? high : value);
      refine(left, right);
      left = std::move(right);
    }
  }

  const Threshold& get_threshold(Branch branch) const { return thresholds_[branch]; }
  const std::vector<Jump>& get_jumps() const { return jumps_; }
  /// The maximum number of large systems among the evaluated models.
  std::size_t get_system_count() const { return system_count_; }

 private:
  Phase solve_phase(double value) {
    Phase phase{integer_valued_ ? std::round(value) : value};
    const std::optional<Model> model = family_.at(phase.value);
    if (!model) return phase;
    const std::vector<LargeSystem> systems = get_large_systems(*model).systems;
    system_count_ = std::max(system_count_, systems.size());
    if (system_index_ >= systems.size()) return phase;
    const ReplicaSolution solution = solve_replica(*model, systems[system_index_]);
    for (const double snr : solution.fixed_points) phase.log_snrs.push_back(to_log_snr(snr));
    if (!phase.log_snrs.empty())
      phase.selected = {phase.log_snrs.front(), to_log_snr(solution.snr), phase.log_snrs.back()};
    return phase;
  }

  double get_tolerance(double size) const {
    return std::max({integer_valued_ ? 1 : 1e-6 * std::min(size, 1.0), 1e-10 * size, 1e-14});
  }

  void refine(const Phase& left, const Phase& right, bool parent_is_linear = false) {
    const auto changes_by = [&](double change) {
      return std::ranges::any_of(branches, [&](Branch branch) {
        return std::abs(right.selected[branch] - left.selected[branch]) > change;
      });
    };
    const bool at_domain_boundary = left.log_snrs.empty() != right.log_snrs.empty();
    if (!at_domain_boundary && !changes_by(min_jump)) return;
    if (right.value - left.value <= get_tolerance(std::max(-left.value, right.value)))
      return record_jump(left, right);

    const Phase middle = solve_phase((left.value + right.value) / 2);
    const auto is_curved = [&](Branch branch) {
      return std::abs(left.selected[branch] + right.selected[branch] - 2 * middle.selected[branch]) >
             min_jump;
    };
    const bool is_linear =
        !integer_valued_ && !at_domain_boundary && std::ranges::none_of(branches, is_curved);
    // On a long interval, curvature can cancel a jump by coincidence, but rarely at two successive depths.
    if (is_linear && (parent_is_linear || !changes_by(10 * min_jump))) return;
    refine(left, middle, is_linear);
    refine(middle, right, is_linear);
  }

  void record_jump(const Phase& left, const Phase& right) {
    bool visible = false;
    for (const Branch branch : branches) {
      if (!switches_branch(left, right, branch) && !switches_branch(right, left, branch)) continue;
      visible = visible || branch != spinodal;
      const Phase& better = left.selected[branch] > right.selected[branch] ? left : right;
      if (better.selected[branch] <= thresholds_[branch].log_snr) continue;
      thresholds_[branch] = {.value = integer_valued_ ? better.value : (left.value + right.value) / 2,
                             .jump = {left.value, right.value},
                             .improves_upwards = &better == &right,
                             .log_snr = better.selected[branch]};
    }
    if (visible) jumps_.push_back({left.value, right.value});
  }

  const ModelFamily& family_;
  std::size_t system_index_;
  bool integer_valued_;
  std::size_t system_count_ = 0;
  std::array<Threshold, branches.size()> thresholds_;
  std::vector<Jump> jumps_;
};

}  // namespace

Transitions find_transitions(const ModelFamily& family, double low, double high) {
  if (!(low < high)) return {};
  // The mean error over several systems jumps once for each. The threshold is the jump to the lowest error.
  std::array<Threshold, branches.size()> last;
  std::vector<Jump> jumps;
  std::size_t systems = 1;
  for (std::size_t system = 0; system < systems; ++system) {
    const TransitionSearch search(family, system, low, high);
    systems = std::max(systems, search.get_system_count());
    jumps.insert(jumps.end(), search.get_jumps().begin(), search.get_jumps().end());
    for (const Branch branch : branches) {
      const Threshold& threshold = search.get_threshold(branch);
      const bool later = threshold.improves_upwards ? threshold.value > last[branch].value
                                                    : threshold.value < last[branch].value;
      if (later || std::isnan(last[branch].value)) last[branch] = threshold;
    }
  }
  if (systems > max_systems_with_jumps) {
    jumps = {last[algorithmic].jump, last[optimal].jump};
    std::erase_if(jumps, [](const Jump& jump) { return std::isnan(jump.below); });
  }
  std::ranges::sort(jumps, {}, &Jump::below);
  return {.thresholds = {.algorithmic = last[algorithmic].value,
                         .optimal = last[optimal].value,
                         .spinodal = last[spinodal].value,
                         .l1 = find_l1_threshold(family, low, high)},
          .jumps = jumps};
}

}  // namespace haarvest
