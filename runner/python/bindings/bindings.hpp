// Shared declarations of the module haarvest._core. The Python package wraps it in the public API.
// Arrays cross by the buffer protocol, since pybind11/numpy.h before 2.12 misreads the dtypes of NumPy 2.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <format>
#include <span>

#include "haarvest/registry/parameters.hpp"

namespace haarvest::python {

namespace py = pybind11;

/// Calls `action` with the GIL released.
auto call_without_gil(const auto& action) {
  const py::gil_scoped_release release;
  return action();
}

inline py::buffer make_empty_array(const std::vector<Index>& shape, const std::string& dtype) {
  return py::module_::import("numpy").attr("empty")(shape, dtype);
}

/// An uninitialized array of float64 or complex128.
inline py::buffer make_empty_array(const std::vector<Index>& shape, Field field) {
  return make_empty_array(shape, field == Field::complex ? "complex128" : "float64");
}

inline std::vector<Index> get_array_shape(const py::buffer& array) {
  return array.attr("shape").cast<std::vector<Index>>();
}

inline Field get_array_field(const py::buffer& array) {
  return array.request().format.ends_with("Zd") ? Field::complex : Field::real;
}

/// A view of a C-contiguous array of float64 or complex128, with complex entries as pairs.
inline std::span<double> get_double_span(const py::buffer& array) {
  const py::buffer_info info = array.request();
  if (PyBuffer_IsContiguous(info.view(), 'C') == 0 || !info.format.ends_with('d')) {
    throw std::logic_error("haarvest._core takes only contiguous arrays of double precision");
  }
  return {static_cast<double*>(info.ptr), static_cast<std::size_t>(info.view()->len) / sizeof(double)};
}

/// A one-dimensional copy of `values`.
template <class T>
  requires std::is_arithmetic_v<T>
py::buffer to_numpy(const std::vector<T>& values) {
  constexpr char kind = std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u');
  py::buffer copy = make_empty_array({std::ssize(values)}, std::format("{}{}", kind, sizeof(T)));
  std::ranges::copy(values, static_cast<T*>(copy.request().ptr));
  return copy;
}

inline py::buffer to_numpy(const Array& array) {
  py::buffer copy = make_empty_array(array.shape, array.field);
  std::ranges::copy(array.values, get_double_span(copy).begin());
  return copy;
}

inline Array from_numpy(const py::buffer& array) {
  const std::span<const double> numbers = get_double_span(array);
  return {get_array_shape(array), {numbers.begin(), numbers.end()}, get_array_field(array)};
}

/// Opens the FFTW libraries. Call it before any FFT.
void load_fftw();

void bind_inference(py::module_& module);

/// Binds the registration of decoders that are written in Python.
void bind_decoders(py::module_& module);

/// Interrupts the Python decoders that are still running after a run, and waits briefly for their threads.
void cancel_decoders();

}  // namespace haarvest::python
