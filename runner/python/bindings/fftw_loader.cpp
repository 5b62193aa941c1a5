// Binds the module's FFTW calls to FFTW itself. MKL exports the same names, and PyTorch loads it with
// RTLD_GLOBAL, so the dynamic linker would prefer MKL's, also for FFTW's calls to its own functions. So the
// module defines these names privately, and forwards them to libraries that are opened with RTLD_DEEPBIND.
// A static link needs archives that conda-forge lacks, and RTLD_DEEPBIND for the whole module would hide the
// interpreter's `environ` from MPI.
#include <dlfcn.h>
#include <fftw3.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "runner/python/bindings/bindings.hpp"

namespace haarvest::python {

/// Defines fftw_version, which fftw3.h declares as constant.
char loaded_fftw_version[128] asm("fftw_version");  // NOLINT(*-avoid-c-arrays, misc-use-internal-linkage)

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr int open_flags = RTLD_NOW;  // the sanitizer rejects RTLD_DEEPBIND
#else
constexpr int open_flags = RTLD_NOW | RTLD_DEEPBIND;
#endif

void* fftw_library = nullptr;
void* fftwf_library = nullptr;

void* check_loaded(void* address) {
  if (address == nullptr) throw py::import_error(dlerror());
  return address;
}

template <class Function>
Function* find_function(void* library, const char* name) {
  return reinterpret_cast<Function*>(check_loaded(dlsym(library, name)));
}

/// FFTW's own string would come from libc's malloc, and the caller's free may be a preloaded allocator's.
char* export_wisdom_string(decltype(fftw_export_wisdom)* export_wisdom) {
  std::string wisdom;
  export_wisdom([](char character, void* text) { static_cast<std::string*>(text)->push_back(character); },
                &wisdom);
  return strdup(wisdom.c_str());
}

}  // namespace

void load_fftw() {
  fftw_library = check_loaded(dlopen("libfftw3.so.3", open_flags));
  fftwf_library = check_loaded(dlopen("libfftw3f.so.3", open_flags));
  std::strncpy(loaded_fftw_version,
               static_cast<const char*>(check_loaded(dlsym(fftw_library, "fftw_version"))),
               sizeof(loaded_fftw_version) - 1);
}

}  // namespace haarvest::python

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define HAARVEST_FIND(prefix, name)                                                              \
  haarvest::python::find_function<decltype(prefix##_##name)>(haarvest::python::prefix##_library, \
                                                             #prefix "_" #name)

#define HAARVEST_FORWARD(prefix, Result, name, parameters, arguments) \
  Result prefix##_##name parameters {                                 \
    static auto* const function = HAARVEST_FIND(prefix, name);        \
    return function arguments;                                        \
  }

// Every function that lib/haarvest/fft/fft.cpp calls. A test checks that the list is complete.
#define HAARVEST_FORWARD_ALL(prefix, Real, Complex, Plan)                                                   \
  HAARVEST_FORWARD(prefix, Complex*, alloc_complex, (size_t n), (n))                                        \
  HAARVEST_FORWARD(prefix, void, free, (void* address), (address))                                          \
  HAARVEST_FORWARD(prefix, Plan, plan_dft_1d, (int n, Complex* in, Complex* out, int sign, unsigned flags), \
                   (n, in, out, sign, flags))                                                               \
  HAARVEST_FORWARD(prefix, Plan, plan_dft_r2c_1d, (int n, Real* in, Complex* out, unsigned flags),          \
                   (n, in, out, flags))                                                                     \
  HAARVEST_FORWARD(prefix, Plan, plan_dft_c2r_1d, (int n, Complex* in, Real* out, unsigned flags),          \
                   (n, in, out, flags))                                                                     \
  HAARVEST_FORWARD(prefix, void, destroy_plan, (Plan plan), (plan))                                         \
  HAARVEST_FORWARD(prefix, void, execute_dft, (Plan plan, Complex * in, Complex * out), (plan, in, out))    \
  HAARVEST_FORWARD(prefix, void, execute_dft_r2c, (Plan plan, Real * in, Complex * out), (plan, in, out))   \
  HAARVEST_FORWARD(prefix, void, execute_dft_c2r, (Plan plan, Complex * in, Real * out), (plan, in, out))   \
  HAARVEST_FORWARD(prefix, void, forget_wisdom, (), ())                                                     \
  HAARVEST_FORWARD(prefix, int, import_wisdom_from_string, (const char* text), (text))                      \
  char* prefix##_export_wisdom_to_string() {                                                                \
    return haarvest::python::export_wisdom_string(HAARVEST_FIND(prefix, export_wisdom));                    \
  }

extern "C" {
HAARVEST_FORWARD_ALL(fftw, double, fftw_complex, fftw_plan)
HAARVEST_FORWARD_ALL(fftwf, float, fftwf_complex, fftwf_plan)
}
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
