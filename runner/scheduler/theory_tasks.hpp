// Partitions the theory of a job into tasks that any rank can compute.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "runner/job/curves.hpp"
#include "runner/job/job.hpp"

namespace haarvest {

/// Theory has three stages: the grid's points, the search for transitions along each curve, and the samples
/// of the curves, which are placed around those transitions.
struct TheoryTask {
  enum class Stage { points, transitions, curves };

  Stage stage = Stage::points;
  std::vector<std::size_t> points;  ///< grid indices; after the first stage, each identifies its curve
  std::vector<double> values;       ///< in the last stage: the abscissa for each of `points`

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive & stage & points & values;
  }
};

/// One of the two lists has an entry for each point of the task.
struct TheoryResult {
  std::vector<Prediction> predictions;
  std::vector<Transitions> transitions;

  template <class Archive>
  void serialize(Archive& archive, unsigned /*version*/) {
    archive & predictions & transitions;
  }
};

/// The items of one stage, each as a separate task.
struct TheoryStage {
  std::size_t items;
  std::function<TheoryTask(std::size_t item)> make_task;
};

/// The result depends only on the arguments, not on the rank.
TheoryResult compute_theory(const Job& job, const TheoryTask& task);

/// Issues the tasks that compute what `points` and `curves` lack. All three arguments must outlive it.
class TheoryPlan {
 public:
  /// The default task size. A point usually takes 0.05 to a few milliseconds.
  static constexpr std::size_t default_point_count = 32;

  /// `points` has an entry for each point of the grid. `curves` changes only once it is complete.
  TheoryPlan(const Job& job, std::vector<std::optional<Prediction>>& points, Curves& curves);

  /// Empty if all remaining work is issued or depends on a pending result. Call again after the next commit.
  std::optional<TheoryTask> issue_task(std::size_t max_points = default_point_count);
  /// Call once per task, in any order.
  void commit(const TheoryTask& task, const TheoryResult& result);
  bool is_complete() const;
  /// All the work of a plan that has not started, for a time estimate.
  std::vector<TheoryStage> get_stages() const;

 private:
  std::size_t find_first_equivalent(std::size_t point, std::initializer_list<std::string_view> ignored) const;
  std::size_t find_search_point(std::size_t point) const;
  void copy_to_seeds(std::size_t point);
  void plan_curves();
  void publish_curves();

  /// The item counts of one stage.
  struct Queue {
    std::size_t size = 0;
    std::size_t issued = 0;
    std::size_t committed = 0;

    bool has_unissued() const { return issued < size; }
    /// Counts one item, and returns whether it was the last.
    bool commit() { return ++committed == size; }
  };

  const Job& job_;
  std::vector<std::optional<Prediction>>& points_;
  Curves& curves_;

  std::vector<std::size_t> missing_points_;
  Queue point_queue_;

  const Axis* axis_ = nullptr;         ///< null unless curves remain to be computed
  std::vector<std::size_t> searches_;  ///< the first point of each curve whose transitions are needed
  Queue search_queue_;
  std::map<std::size_t, Transitions> transitions_;

  std::vector<double> values_;
  std::vector<std::size_t> curve_starts_;  ///< the first point of each distinct curve, ascending
  Queue curve_queue_;
  std::vector<Prediction> samples_;  ///< row-major over `curve_starts_` and `values_`
};

}  // namespace haarvest
