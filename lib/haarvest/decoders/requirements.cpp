#include "haarvest/decoders/requirements.hpp"

#include <format>

#include "haarvest/channels/channel.hpp"
#include "haarvest/priors/prior.hpp"

namespace haarvest {
namespace {

template <class... Arguments>
[[noreturn]] void reject_model(const Model& model, std::format_string<const Arguments&...> reason,
                               const Arguments&... arguments) {
  throw InvalidInput(
      std::format(R"(`decoder` = "{}" {})", model.decoder_name, std::format(reason, arguments...)));
}

}  // namespace

void require_additive_noise(const Model& model) {
  if (model.channel->is_awgn()) return;
  reject_model(model, R"(needs `channel` = "awgn", not "{}": use "ep", "turbo" or "lmmse")",
               model.channel_name);
}

void require_observed_phase(const Model& model) {
  if (!model.channel->is_phase_invariant()) return;
  reject_model(model, R"(does not support `channel` = "{}": use "turbo" or "amp")", model.channel_name);
}

void require_discrete_prior(const Model& model) {
  if (!model.prior->alphabet().empty()) return;
  reject_model(model, R"(needs a discrete `prior`, and "{}" is not)", model.prior_name);
}

void require_inputs_up_to(const Model& model, Index max_inputs) {
  if (model.inputs <= max_inputs || model.options.theory_only) return;
  reject_model(model, R"(takes at most {} `inputs`, not {}: use "turbo")", max_inputs, model.inputs);
}

}  // namespace haarvest
