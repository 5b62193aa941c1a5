// Decoders that are written in Python. The class Adapter of decoders.py checks what the user's function
// returns.
#include <atomic>
#include <cfenv>
#include <format>
#include <set>

#include "haarvest/decoders/batch_algorithm.hpp"
#include "haarvest/decoders/decoder.hpp"
#include "runner/process/signal_handling.hpp"
#include "runner/python/bindings/bindings.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest::python {
namespace {

/// Counts the runs that have ended. A decoder is valid only in the run in which it was made.
std::atomic<int> ended_run_count = 0;
/// The threads that are in a Python decoder. The interpreter's lock guards it.
std::set<unsigned long> active_threads;

/// Scope guard for IEEE arithmetic, which undoes the FlushDenormals of the calling trial.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Keeps a thread's Python state between calls, and with it np.errstate, context variables and
/// threading.local. pybind11 would otherwise delete that state with each release of the GIL.
class ThreadStateReference {
 public:
  explicit ThreadStateReference(py::gil_scoped_acquire& lock) { lock.inc_ref(); }
  ThreadStateReference(const ThreadStateReference&) = delete;
  ThreadStateReference& operator=(const ThreadStateReference&) = delete;

  /// A thread that outlives its run leaks the state, since the interpreter may be finalizing.
  ~ThreadStateReference() {
    if (run_ != ended_run_count || Py_IsInitialized() == 0) return;
    py::gil_scoped_acquire lock;
    lock.dec_ref();
  }

 private:
  int run_ = ended_run_count;
};

void retain_thread_state(py::gil_scoped_acquire& lock) {
  thread_local const ThreadStateReference reference(lock);
}

/// Calls into Python from a thread of the runner.
class PythonCaller {
 public:
  /// Python keeps the adapter alive until the run has ended.
  explicit PythonCaller(py::handle adapter) : adapter_(adapter) {}

  bool is_run_active() const { return run_ == ended_run_count; }

  /// Calls `action(adapter)` under the interpreter's lock, and turns a Python exception into a C++ one.
  void call(const auto& action) const {
    if (!is_run_active()) throw std::runtime_error("the run has ended");
    py::gil_scoped_acquire lock;
    if (!is_run_active()) throw std::runtime_error("the run has ended");
    retain_thread_state(lock);
    const DefaultFloatEnvironment environment;
    const ActiveThreadGuard guard;
    try {
      action(adapter_);
    } catch (const py::error_already_set& error) {
      if (!is_run_active()) throw std::runtime_error("the run has ended");
      const auto [trials, text] =
          adapter_.attr("format_error")(error.value(), error.trace() ? error.trace() : py::none())
              .template cast<std::pair<std::string, std::string>>();
      throw TrialError(trials, text);
    }
  }

 private:
  struct ActiveThreadGuard {
    ActiveThreadGuard() { active_threads.insert(PyThread_get_thread_ident()); }
    ActiveThreadGuard(const ActiveThreadGuard&) = delete;
    ActiveThreadGuard& operator=(const ActiveThreadGuard&) = delete;
    ~ActiveThreadGuard() { active_threads.erase(PyThread_get_thread_ident()); }
  };

  py::handle adapter_;
  int run_ = ended_run_count;
};

void copy_from_numpy(const py::handle& array, auto target) {
  const std::span<const double> values = get_double_span(array.cast<py::buffer>());
  if (values.size() != target.size()) {
    throw std::logic_error(
        std::format("an array from Python has {} real values; expected {}", values.size(), target.size()));
  }
  std::ranges::copy(values, target.begin());
}

template <class Scalar>
py::buffer vector_to_numpy(const Vector<Scalar>& vector) {
  py::buffer array = make_empty_array({vector.size()}, is_complex<Scalar> ? Field::complex : Field::real);
  std::ranges::copy(as_real_span(vector), get_double_span(array).begin());
  return array;
}

class PythonBatchAlgorithm final : public BatchAlgorithm {
 public:
  explicit PythonBatchAlgorithm(py::handle adapter) : caller_(adapter) {}

  void decode(const Model& assumed, const Array& matrices, const Array& y, double noise_variance,
              std::int64_t first_trial, std::span<double> estimates) const override {
    caller_.call([&](py::handle adapter) {
      copy_from_numpy(adapter.attr("decode_batch")(to_numpy(matrices), to_numpy(y), noise_variance,
                                                   assumed.parameters.values, first_trial),
                      estimates);
    });
  }

 private:
  PythonCaller caller_;
};

/// Products with one trial's H. Python may keep this, so `multiply` is emptied when the trial is over.
struct MatrixVectorProduct {
  std::function<py::buffer(const py::buffer& vector, bool adjoint)> multiply;
};

/// Takes the estimates that a Python function yields, each one iteration early, to detect the last.
template <class Scalar>
class OperatorDecoder final : public Decoder<Scalar> {
 public:
  OperatorDecoder(const Model& model, const PythonCaller& caller)
      : Decoder<Scalar>(model),
        caller_(caller),
        next_estimate_(model.inputs),
        input_vector_(model.inputs),
        output_vector_(model.outputs) {}

  OperatorDecoder(const OperatorDecoder&) = delete;
  OperatorDecoder& operator=(const OperatorDecoder&) = delete;

  ~OperatorDecoder() override {
    if (!estimates_) return;
    if (Py_IsInitialized() == 0) {
      estimates_.release();
      return;
    }
    const py::gil_scoped_acquire lock;
    end_trial();
  }

  void start(Operator<Scalar>& h, const Vector<Scalar>& y) override {
    this->estimate_.setZero();
    caller_.call([&](py::handle adapter) {
      end_trial();
      product_ = std::make_shared<MatrixVectorProduct>(MatrixVectorProduct{
          [this, &h](const py::buffer& vector, bool adjoint) { return multiply(h, vector, adjoint); }});
      const Model& model = this->model_;
      estimates_ = adapter.attr("decode_with_operator")(product_, model.inputs, vector_to_numpy(y),
                                                        model.noise_variance, model.parameters.values);
      fetch_next_estimate();
    });
  }

  double iterate(Operator<Scalar>& /*h*/, const Vector<Scalar>& /*y*/) override {
    if (!next_estimate_.allFinite()) return quiet_nan;
    this->estimate_.swap(next_estimate_);
    caller_.call([&](py::handle /*adapter*/) { fetch_next_estimate(); });
    return 0;  // Python gives no variance
  }

  /// Equal estimates do not imply convergence: the generator's other state, such as a threshold, may change.
  ConvergenceState get_convergence_state() const override {
    return {.message_change = infinity, .finished = finished_};
  }

 private:
  void fetch_next_estimate() {
    const py::object estimate = py::module_::import("builtins").attr("next")(estimates_, py::none());
    finished_ = estimate.is_none();
    if (!finished_) copy_from_numpy(estimate, as_real_span(next_estimate_));
  }

  py::buffer multiply(Operator<Scalar>& h, const py::buffer& vector, bool adjoint) {
    copy_from_numpy(vector, as_real_span(adjoint ? output_vector_ : input_vector_));
    adjoint ? h.adjoint(output_vector_, input_vector_) : h.apply(input_vector_, output_vector_);
    return vector_to_numpy(adjoint ? input_vector_ : output_vector_);
  }

  void end_trial() {
    if (product_) product_->multiply = nullptr;
    estimates_ = py::object();
  }

  PythonCaller caller_;
  Vector<Scalar> next_estimate_, input_vector_, output_vector_;
  std::shared_ptr<MatrixVectorProduct> product_;
  py::object estimates_;  ///< an iterator over the estimates
  bool finished_ = false;
};

class PythonOperatorAlgorithm final : public Algorithm {
 public:
  PythonOperatorAlgorithm(py::handle adapter, bool is_generator)
      : Algorithm({.iterative = is_generator}), caller_(adapter) {}

  AnyScalar<Decoder> make_decoder(const Model& model, Precision precision) const override {
    return make_any<Decoder, OperatorDecoder>(model.field, precision, model, caller_);
  }

 private:
  PythonCaller caller_;
};

/// Each key is a name, a value of its kind, and whether that value is its default.
using PythonKey = std::tuple<std::string, Value, bool>;

Key make_key(const PythonKey& declaration, const std::string& decoder) {
  const auto& [name, example, has_default] = declaration;
  Key key{.name = name, .help = "a parameter of the Python decoder " + decoder, .required = !has_default};
  if (std::holds_alternative<std::int64_t>(example)) key.kind = Key::Kind::integer;
  if (std::holds_alternative<std::string>(example)) key.kind = Key::Kind::string;
  if (has_default) key.fallback = example;
  return key;
}

void register_decoder(const py::handle& adapter, const std::string& revision) {
  Description description{.name = adapter.attr("name").cast<std::string>(),
                          .help = "a decoder written in Python",
                          .revision = revision};
  for (const PythonKey& declaration : adapter.attr("job_keys").cast<std::vector<PythonKey>>()) {
    Key& key = description.keys.emplace_back(make_key(declaration, description.name));
    if (adapter.attr("boolean_keys").contains(key.name)) key.choices = {"false", "true"};
  }
  const bool uses_operator = adapter.attr("uses_operator").cast<bool>();
  const bool is_generator = adapter.attr("is_generator").cast<bool>();
  unregister_decoder(description.name);
  try {
    const Registration<Algorithm> registration(
        std::move(description), [=](const Model& /*model*/) -> std::shared_ptr<const Algorithm> {
          if (uses_operator) return std::make_shared<PythonOperatorAlgorithm>(adapter, is_generator);
          return std::make_shared<PythonBatchAlgorithm>(adapter);
        });
  } catch (const std::logic_error& conflict) {
    throw InvalidInput(conflict.what());
  }
}

}  // namespace

void bind_decoders(py::module_& module) {
  py::class_<MatrixVectorProduct, std::shared_ptr<MatrixVectorProduct>>(module, "MatrixVectorProduct")
      .def("__call__", [](const MatrixVectorProduct& product, const py::buffer& vector, bool adjoint) {
        if (!product.multiply) throw std::runtime_error("this H belongs to a trial that is over");
        return product.multiply(vector, adjoint);
      });
  module.def("register_decoder", &register_decoder);
  module.def("has_decoder",
             [](const std::string& name) { return find_component("decoder", name) != nullptr; });
  module.def("is_reserved_key", [](const std::string& name) {
    const Key* key = find_key(name);
    return key != nullptr &&
           (key->role != Key::Role::decoding || std::ranges::count(get_common_keys(), name, &Key::name) > 0);
  });
}

void cancel_decoders() {
  ++ended_run_count;
  for (const unsigned long thread : active_threads)
    PyThreadState_SetAsyncExc(thread, PyExc_KeyboardInterrupt);
  const double timeout_seconds = active_threads.empty() ? 0.05 : 5;
  const py::gil_scoped_release release;
  wait_for_detached_threads(timeout_seconds);
}

}  // namespace haarvest::python
