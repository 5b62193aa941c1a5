#include "runner/scheduler/theory_tasks.hpp"

#include <algorithm>

#include "haarvest/experiment/model.hpp"
#include "haarvest/experiment/parameter_sweep.hpp"

namespace haarvest {
namespace {

using Stage = TheoryTask::Stage;

/// A search for transitions takes about as long as this many points.
constexpr std::size_t points_per_search = 50;

Prediction predict_along(const Job& job, std::size_t point, const std::string& key, double value) {
  // One iteration suffices: curves have no traces, and no fixed point depends on `iterations`.
  const auto model = make_swept_model(job.get_point(point).with("iterations", std::int64_t{1}), key, value);
  if (!model) return {};
  Prediction prediction = predict(*model);
  prediction.decoder = remove_traces(std::move(prediction.decoder));
  return prediction;
}

template <class Sorted, class Item>
std::size_t find_sorted_index(const Sorted& sorted, Item item) {
  return static_cast<std::size_t>(std::ranges::lower_bound(sorted, item) - sorted.begin());
}

}  // namespace

TheoryResult compute_theory(const Job& job, const TheoryTask& task) {
  TheoryResult result;
  const Axis* axis = task.stage == Stage::points ? nullptr : find_refined_axis(job);
  for (std::size_t i = 0; i < task.points.size(); ++i) {
    const std::size_t point = task.points[i];
    if (axis == nullptr) {
      result.predictions.push_back(predict(make_model(job.get_point(point))));
    } else if (task.stage == Stage::curves) {
      result.predictions.push_back(predict_along(job, point, axis->key, task.values[i]));
    } else {
      const std::vector<double> axis_values = get_finite_values(*axis);
      result.transitions.push_back(
          axis_values.empty()
              ? Transitions{}
              : find_transitions(job.get_point(point), axis->key, axis_values.front(), axis_values.back()));
    }
  }
  return result;
}

TheoryPlan::TheoryPlan(const Job& job, std::vector<std::optional<Prediction>>& points, Curves& curves)
    : job_(job), points_(points), curves_(curves) {
  // Theory is the same for every seed, also for one that a resumed job adds.
  for (std::size_t point = 0; point < points.size(); ++point) {
    if (points[point]) copy_to_seeds(point);
  }
  for (std::size_t point = 0; point < points.size(); ++point) {
    if (!points[point] && find_first_equivalent(point, {"seed"}) == point) missing_points_.push_back(point);
  }
  point_queue_.size = missing_points_.size();

  if (curves.predictions.empty()) axis_ = find_refined_axis(job);
  if (axis_ == nullptr) return;
  const bool search =
      job.get_options().thresholds_key || get_max_added_values(job, *axis_) >= points_per_search;
  for (std::size_t row = 0; row < job.size() / axis_->values.size(); ++row) {
    const std::size_t start = get_point_on_axis(job_, axis_->key, row, 0);
    if (find_first_equivalent(start, {"seed"}) == start) curve_starts_.push_back(start);
    if (search && find_search_point(start) == start) searches_.push_back(start);
  }
  search_queue_.size = searches_.size();
  if (searches_.empty()) plan_curves();
}

std::optional<TheoryTask> TheoryPlan::issue_task(std::size_t max_points) {
  // Searches go first, because curves wait for them.
  TheoryTask task;
  if (search_queue_.has_unissued()) {
    task = {Stage::transitions, {searches_[search_queue_.issued++]}, {}};
  } else if (point_queue_.has_unissued()) {
    while (point_queue_.has_unissued() && task.points.size() < max_points) {
      task.points.push_back(missing_points_[point_queue_.issued++]);
    }
  } else if (curve_queue_.has_unissued()) {
    task.stage = Stage::curves;
    while (curve_queue_.has_unissued() && task.points.size() < max_points) {
      const std::size_t sample = curve_queue_.issued++;
      task.points.push_back(curve_starts_[sample / values_.size()]);
      task.values.push_back(values_[sample % values_.size()]);
    }
  } else {
    return std::nullopt;
  }
  return task;
}

void TheoryPlan::commit(const TheoryTask& task, const TheoryResult& result) {
  for (std::size_t i = 0; i < task.points.size(); ++i) {
    const std::size_t point = task.points[i];
    switch (task.stage) {
      case Stage::points:
        points_[point] = result.predictions[i];
        copy_to_seeds(point);
        point_queue_.commit();
        break;
      case Stage::transitions:
        transitions_[point] = result.transitions[i];
        if (search_queue_.commit()) plan_curves();
        break;
      case Stage::curves:
        samples_[find_sorted_index(curve_starts_, point) * values_.size() +
                 find_sorted_index(values_, task.values[i])] = result.predictions[i];
        if (curve_queue_.commit()) publish_curves();
        break;
    }
  }
}

bool TheoryPlan::is_complete() const {
  return point_queue_.committed == point_queue_.size && axis_ == nullptr;
}

std::vector<TheoryStage> TheoryPlan::get_stages() const {
  const std::vector<double> values =
      axis_ != nullptr ? make_fine_grid(job_, *axis_, {}) : std::vector<double>();
  return {{missing_points_.size(),
           [this](std::size_t i) { return TheoryTask{Stage::points, {missing_points_[i]}, {}}; }},
          {searches_.size(),
           [this](std::size_t i) { return TheoryTask{Stage::transitions, {searches_[i]}, {}}; }},
          {curve_starts_.size() * values.size(), [this, values](std::size_t i) {
             return TheoryTask{
                 Stage::curves, {curve_starts_[i / values.size()]}, {values[i % values.size()]}};
           }}};
}

/// The first point that differs from `get_point` only along the `ignored` axes.
std::size_t TheoryPlan::find_first_equivalent(std::size_t point,
                                              std::initializer_list<std::string_view> ignored) const {
  for (const std::string_view key : ignored) {
    if (const Axis* axis = job_.find_axis(key)) {
      const std::size_t stride = job_.get_stride(key);
      point -= point / stride % axis->values.size() * stride;
    }
  }
  return point;
}

/// Transitions depend on the model only, not on the decoder or the seed.
std::size_t TheoryPlan::find_search_point(std::size_t point) const {
  for (const Axis& axis : job_.axes) {
    if (&axis != axis_ && find_key(axis.key)->role == Key::Role::decoding)
      point = find_first_equivalent(point, {axis.key});
  }
  return find_first_equivalent(point, {"seed"});
}

/// Copies a point's theory to the other seeds. Invariant: if the first seed has it, all seeds do.
void TheoryPlan::copy_to_seeds(std::size_t point) {
  const Axis* seeds = job_.find_axis("seed");
  if (seeds == nullptr) return;
  const std::size_t stride = job_.get_stride("seed");
  const std::size_t first = find_first_equivalent(point, {"seed"});
  if (point != first && points_[first]) return;
  for (std::size_t seed = 0; seed < seeds->values.size(); ++seed) {
    if (auto& copy = points_[first + seed * stride]; !copy) copy = points_[point];
  }
}

void TheoryPlan::plan_curves() {
  std::vector<Jump> jumps;
  for (const auto& [start, transitions] : transitions_)
    jumps.insert(jumps.end(), transitions.jumps.begin(), transitions.jumps.end());
  values_ = make_fine_grid(job_, *axis_, jumps);
  curve_queue_.size = curve_starts_.size() * values_.size();
  samples_.resize(curve_queue_.size);
}

void TheoryPlan::publish_curves() {
  curves_ = {.key = axis_->key, .values = values_, .thresholds = {}, .predictions = {}};
  const std::size_t rows = job_.size() / axis_->values.size();
  const bool has_thresholds = job_.get_options().thresholds_key.has_value();
  curves_.predictions.reserve(rows * values_.size());
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t start = get_point_on_axis(job_, axis_->key, row, 0);
    if (has_thresholds) curves_.thresholds.push_back(transitions_[find_search_point(start)].thresholds);
    const std::size_t curve = find_sorted_index(curve_starts_, find_first_equivalent(start, {"seed"}));
    const auto samples = std::span(samples_).subspan(curve * values_.size(), values_.size());
    curves_.predictions.insert(curves_.predictions.end(), samples.begin(), samples.end());
  }
  samples_ = std::vector<Prediction>();
  axis_ = nullptr;
}

}  // namespace haarvest
