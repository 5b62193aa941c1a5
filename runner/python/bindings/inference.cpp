// haarvest.decode: the decoders on a user's own measurements.
#include "haarvest/inference/inference.hpp"

#include "haarvest/inference/soft_outputs.hpp"
#include "runner/job_file/assignments.hpp"
#include "runner/python/bindings/interruptible.hpp"

namespace haarvest::python {
namespace {

Parameters parse_parameters(const std::vector<std::string>& overrides) {
  Parameters keys;
  for (const std::string& text : overrides) {
    if (is_prior_table_override(text)) {
      for (PriorTable& table : parse_prior_tables(text))
        keys.arrays[table.name] = std::make_shared<const Array>(std::move(table.rows));
      continue;
    }
    const KeyAssignment assignment = parse_override(text);
    if (assignment.is_axis) throw InvalidInput(assignment.location + ": decode takes one value for each key");
    if (!assignment.values.empty()) keys.values[assignment.key->name] = assignment.values.front();
  }
  return keys;
}

/// `matrices` has three dimensions and `y` two, and both have the same dtype.
Measurements make_measurements(const py::buffer& matrices, const py::buffer& y,
                               std::optional<double> noise_variance) {
  return {.field = get_array_field(y),
          .batch_size = get_array_shape(y).at(0),
          .outputs = get_array_shape(y).at(1),
          .inputs = get_array_shape(matrices).at(2),
          .matrices = get_double_span(matrices),
          .y = get_double_span(y),
          .noise_variance = noise_variance};
}

InferenceResult decode(const py::buffer& matrices, const py::buffer& y, std::optional<double> noise_variance,
                       const std::vector<std::string>& overrides) {
  return run_interruptibly(
      [data = make_measurements(matrices, y, noise_variance),
       keys = parse_parameters(overrides)](const std::stop_token& stop) { return infer(data, keys, stop); },
      py::make_tuple(matrices, y));
}

py::tuple compute_variance_and_llr(const py::object& self, const py::buffer& matrices, const py::buffer& y,
                                   std::optional<double> noise_variance) {
  const SoftOutputs outputs = run_interruptibly(
      [data = make_measurements(matrices, y, noise_variance), result = self.cast<const InferenceResult*>()](
          const std::stop_token& stop) { return compute_soft_outputs(data, *result, stop); },
      py::make_tuple(self, matrices, y));
  return py::make_tuple(to_numpy(outputs.variance), to_numpy(outputs.llr));
}

}  // namespace

void bind_inference(py::module_& module) {
  py::class_<InferenceResult>(module, "DecodeResult")
      .def_readonly("decoder", &InferenceResult::decoder)
      .def("is_complex", [](const InferenceResult& result) { return result.field == Field::complex; })
      .def("estimate", [](const InferenceResult& result) { return to_numpy(result.estimate); })
      .def("converged", [](const InferenceResult& result) { return to_numpy(result.converged); })
      .def("iterations", [](const InferenceResult& result) { return to_numpy(result.iterations); })
      .def("learned",
           [](const InferenceResult& result) {
             py::dict arrays;
             for (const auto& [name, values] : result.learned) arrays[name.c_str()] = to_numpy(values);
             return arrays;
           })
      .def("needs_measurements", &needs_measurements)
      .def("compute_soft_outputs", &compute_variance_and_llr);
  module.def("decode", &decode);
}

}  // namespace haarvest::python
