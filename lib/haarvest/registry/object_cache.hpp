// A cache of immutable objects, so that grid points with equal parameters share their interpolants.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace haarvest {

/// Like std::make_shared, but equal `arguments` return the same object while it is cached.
template <class Object, class... Arguments>
std::shared_ptr<const Object> make_cached(const Arguments&... arguments) {
  static std::mutex mutex;
  static std::map<std::tuple<Arguments...>, std::shared_ptr<const Object>, std::less<>> cache;
  const std::scoped_lock lock(mutex);
  if (const auto it = cache.find(std::tie(arguments...)); it != cache.end()) return it->second;
  if (cache.size() == 512) cache.clear();
  return cache.emplace(std::tuple(arguments...), std::make_shared<const Object>(arguments...)).first->second;
}

}  // namespace haarvest
