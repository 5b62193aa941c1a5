// Compensated summation, which makes the order of the terms negligible.
#pragma once

namespace haarvest {

struct CompensatedSum {
  double high = 0;
  double low = 0;

  /// Knuth's two-sum.
  void add(double term) {
    const double sum = high + term;
    const double rounded_term = sum - high;
    low += (high - (sum - rounded_term)) + (term - rounded_term);
    high = sum;
  }

  void add(const CompensatedSum& other) {
    add(other.high);
    // Renormalising keeps `low` small over any number of merges.
    const double errors = low + other.low;
    low = 0;
    add(errors);
  }

  double value() const { return high + low; }
  bool operator==(const CompensatedSum&) const = default;
};

}  // namespace haarvest
