// Makes a long call into the library interruptible by Ctrl-C.
#pragma once

#include <chrono>
#include <future>
#include <list>
#include <stop_token>
#include <thread>

#include "runner/process/signal_handling.hpp"
#include "runner/python/bindings/bindings.hpp"

namespace haarvest::python {

/// The Python objects that detached threads may still use, each with a weak pointer to its thread's state.
/// The list is leaked, since its destructor would run after the interpreter is finalized.
inline auto& get_borrowed_objects() {
  static auto* objects = new std::list<std::pair<std::weak_ptr<const void>, py::object>>;
  return *objects;
}

/// Returns `action(stop_token)`, which runs on a new thread while this one polls for signals. If a handler
/// raises an exception, a stop is requested and the thread is detached. So `action` must own all that it
/// uses, except the memory of `borrowed`.
template <class Action>
auto run_interruptibly(Action action, const py::object& borrowed = py::none()) {
  std::erase_if(get_borrowed_objects(), [](const auto& entry) { return entry.first.expired(); });
  using Result = decltype(action(std::stop_token{}));
  const auto task = std::make_shared<std::packaged_task<Result(std::stop_token)>>(std::move(action));
  std::future<Result> result = task->get_future();
  std::stop_source stop;
  std::thread thread([task, token = stop.get_token()] { (*task)(token); });

  const auto wait = [&] { return result.wait_for(std::chrono::milliseconds(20)); };
  while (call_without_gil(wait) != std::future_status::ready) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    detach_thread(thread, task);
    get_borrowed_objects().emplace_back(task, borrowed);
    throw py::error_already_set();
  }
  call_without_gil([&] { thread.join(); });  // a thread that has called Python takes the GIL at its exit
  return result.get();
}

}  // namespace haarvest::python
