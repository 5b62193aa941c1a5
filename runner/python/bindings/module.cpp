// The module haarvest._core. haarvest/_core.pyi describes it.

#include <mpi.h>

#include <array>
#include <format>

#include "haarvest/experiment/experiment.hpp"
#include "runner/build_info.hpp"
#include "runner/job/duration.hpp"
#include "runner/mpi/communicator.hpp"
#include "runner/mpi/launcher.hpp"
#include "runner/mpi/mpi_session.hpp"
#include "runner/mpi/run.hpp"
#include "runner/preflight/memory.hpp"
#include "runner/python/bindings/interruptible.hpp"
#include "runner/python/bindings/python_group.hpp"
#include "runner/result_file/layout.hpp"
#include "runner/result_file/pooled.hpp"
#include "runner/scheduler/theory_tasks.hpp"
#include "runner/terminal/progress.hpp"

namespace haarvest::python {
namespace {

using py::literals::operator""_a;

/// From the class JobSource of keywords.py.
JobSource to_job_source(const py::handle& source) {
  JobSource job{source.attr("file").cast<std::string>(),
                source.attr("overrides").cast<std::vector<std::string>>()};
  for (const auto& [name, array] : source.attr("arrays").cast<py::dict>()) {
    job.arrays.emplace(name.cast<std::string>(), from_numpy(array.cast<py::buffer>()));
  }
  return job;
}

py::dict to_python_dict(const Results& results) {
  PythonGroup root;
  write_layout(results, root);
  return root.to_dict();
}

/// While this exists, progress and messages go to a Python function.
class PythonConsole {
 public:
  PythonConsole(py::handle write, bool supports_redraw) : previous_(get_console()) {
    get_console() = {[write](const std::string& text) {
                       const py::gil_scoped_acquire lock;
                       write(py::bytes(text));
                     },
                     supports_redraw};
  }
  PythonConsole(const PythonConsole&) = delete;
  PythonConsole& operator=(const PythonConsole&) = delete;
  ~PythonConsole() { get_console() = std::move(previous_); }

 private:
  Console previous_;
};

/// Returns rank 0's `object` on every rank.
py::object broadcast(const py::object& object) {
  const auto communicator = call_without_gil([] { return std::make_unique<Communicator>(); });
  if (communicator->size() == 1) return object;
  const py::module_ pickle = py::module_::import("pickle");
  std::string body = communicator->rank() == 0 ? pickle.attr("dumps")(object).cast<std::string>() : "";
  call_without_gil([&] { communicator->broadcast(body); });
  return communicator->rank() == 0 ? object : pickle.attr("loads")(py::bytes(body));
}

py::object run_job(const py::handle& source, const std::string& output,
                   const std::optional<std::string>& time_limit, const std::optional<std::string>& checkpoint,
                   bool overwrite, const py::function& write, bool supports_redraw) {
  RunRequest request{.job = to_job_source(source), .output = output, .overwrite = overwrite};
  if (time_limit) request.time_limit = parse_duration("`time_limit`", *time_limit);
  if (checkpoint) request.checkpoint = parse_duration("`checkpoint`", *checkpoint);

  const PythonConsole python_console(write, supports_redraw);
  const StopSignals signals;
  const RunResult result = call_without_gil(
      [&] { return run_on_all_ranks(std::move(request), signals, [](const RunResult&) {}); });
  cancel_decoders();
  return broadcast(
      py::dict("status"_a = result.status, "message"_a = result.message, "stop_reason"_a = result.stop_reason,
               "results"_a = result.results ? py::object(to_python_dict(*result.results)) : py::none()));
}

/// The rank, and the process count if it is known.
py::tuple get_launch_info() {
  Launch launch = find_launch();
  int is_initialized = 0, is_finalized = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  // Without a launcher, MPI_Init (as in mpi4py's import) exports PMIX_RANK, and no process count.
  if (!launch.size && is_initialized != 0 && is_finalized == 0)
    MPI_Comm_size(MPI_COMM_WORLD, &launch.size.emplace());
  return py::make_tuple(launch.rank, launch.size);
}

py::object call_with_stop_signals(const py::function& action) {
  const StopSignals signals;
  return action();
}

std::string_view take_stop_reason() {
  const std::string_view reason = get_stop_reason();
  if (!reason.empty()) {
    const StopSignals nested_scope;  // its destructor clears the recorded signal
  }
  return reason;
}

py::dict compute_job_theory(const py::handle& source) {
  return to_python_dict(run_interruptibly([job = to_job_source(source)](const std::stop_token& stop) {
    Results results = make_empty_results(read_job(job));
    TheoryPlan plan(results.job, results.predictions, results.curves);
    for (auto task = plan.issue_task(1); task && !stop.stop_requested(); task = plan.issue_task(1))
      plan.commit(*task, compute_theory(results.job, *task));
    return results;
  }));
}

void rewrite_results(const std::string& source, const std::string& target,
                     const std::optional<std::vector<std::int64_t>>& seeds) {
  const Results results = read_results(source);
  write_results(seeds ? pool_seeds(results, *seeds) : results, Output(target));
}

/// The peak bytes of draw_trials. Beside the result, it holds a chunk, one replayed trial, and the entries
/// and workspace of that trial's operator, which is completed if it is lazy.
double estimate_draw_memory(Model model, Index trials, Index chunk_size) {
  const double trial_bytes = static_cast<double>(model.outputs + 1) * static_cast<double>(model.inputs + 1) *
                             get_entry_bytes(model.field, Precision::float64);
  const double lazy_bytes = estimate_memory(model);
  model.options.dense_sampling = true;
  return (static_cast<double>(trials) + static_cast<double>(std::min(trials, chunk_size)) + 2) * trial_bytes +
         std::max(lazy_bytes, estimate_memory(model));
}

py::tuple draw_trials(const py::handle& source) {
  const Job job = read_job(to_job_source(source));
  for (const Axis& axis : job.axes) {
    if (axis.values.size() > 1)
      throw InvalidInput(std::format("draw takes one point: give `{}` one value", axis.key));
  }
  const Model model = make_model(job.get_point(0));
  const Index trials = job.get_options().trials;
  // In chunks, so that it can be interrupted and no large array is duplicated.
  const Index chunk_size = std::max<Index>(1, (1 << 20) / model.outputs / model.inputs);
  const double bytes = estimate_draw_memory(model, trials, chunk_size);
  if (const double limit = get_available_memory(); bytes > limit) {
    throw InvalidInput(
        std::format("drawing {} `trials` with a dense H of {} x {} takes up to {}, and there is {} of memory",
                    trials, model.outputs, model.inputs, format_bytes(bytes), format_bytes(limit)));
  }

  const py::buffer matrices = make_empty_array({trials, model.outputs, model.inputs}, model.field);
  const py::buffer x = make_empty_array({trials, model.inputs}, model.field);
  const py::buffer y = make_empty_array({trials, model.outputs}, model.field);
  const auto fill = [model, trials, chunk_size,
                     destinations = std::array{get_double_span(matrices), get_double_span(x),
                                               get_double_span(y)}](const std::stop_token& stop) {
    double noise_variance = quiet_nan;
    for (Index first = 0; first < trials && !stop.stop_requested(); first += chunk_size) {
      const TrialBatch batch = draw_batch(model, first, std::min(chunk_size, trials - first));
      const auto insert = [&](const Array& chunk, std::span<double> destination) {
        std::ranges::copy(chunk.values, destination.begin() + first * (std::ssize(destination) / trials));
      };
      insert(batch.matrices, destinations[0]);
      insert(batch.x, destinations[1]);
      insert(batch.y, destinations[2]);
      noise_variance = batch.noise_variance;
    }
    return noise_variance;
  };
  const double noise_variance = run_interruptibly(fill, py::make_tuple(matrices, x, y));
  return py::make_tuple(matrices, x, y, noise_variance);
}

}  // namespace
}  // namespace haarvest::python

PYBIND11_MODULE(_core, module) {
  using namespace haarvest;
  using namespace haarvest::python;

  py::register_exception_translator(
      [](std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (error) std::rethrow_exception(error);
        } catch (const InvalidInput& invalid) {
          PyErr_SetString(PyExc_ValueError, invalid.what());
        }
      });

  load_fftw();
  module.attr("version") = build_info::version;
  module.attr("mpirun_path") = HAARVEST_MPIRUN;
  module.def("get_launch_info", &get_launch_info);
  module.def("call_with_stop_signals", &call_with_stop_signals);
  module.def("take_stop_reason", &take_stop_reason);
  module.def("broadcast", &broadcast);
  module.def("run_job", &run_job);
  module.def("compute_theory", &compute_job_theory);
  module.def("read_results", [](const std::string& path) { return to_python_dict(read_results(path)); });
  module.def("rewrite_results", &rewrite_results, py::arg("source"), py::arg("target"),
             py::arg("seeds") = py::none());
  module.def("draw_trials", &draw_trials);
  module.def("list_job_decoders",
             [](const py::handle& source) { return read_job(to_job_source(source)).get_values("decoder"); });
  bind_decoders(module);
  bind_inference(module);
}
