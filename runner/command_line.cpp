#include "runner/command_line.hpp"

#include <CLI/CLI.hpp>
#include <format>
#include <memory>

#include "haarvest/registry/parameters.hpp"
#include "runner/build_info.hpp"
#include "runner/commands/command.hpp"
#include "runner/job/duration.hpp"
#include "runner/job/strings.hpp"
#include "runner/job/values.hpp"

namespace haarvest {
namespace {

/// Adds a command whose options live as long as the invocation does.
template <class Options>
std::pair<CLI::App*, Options*> add_command(CLI::App& app, Invocation& invocation, const std::string& name,
                                           const std::string& summary, const std::string& example,
                                           int (*command)(const Options&)) {
  const auto options = std::make_shared<Options>();
  CLI::App* parser = app.add_subcommand(name, summary)->footer("Example:\n  " + example);
  parser->callback([&invocation, options, command] {
    invocation.command = [options, command] { return command(*options); };
  });
  return {parser, options.get()};
}

void add_duration(CLI::App& parser, const std::string& name, double& seconds, const std::string& help) {
  const auto read = [name, &seconds](const std::string& text) { seconds = parse_duration(name, text); };
  parser.add_option_function<std::string>(name, read, help)->type_name("TIME");
}

void add_run(CLI::App& app, Invocation& invocation) {
  const auto [parser, options] =
      add_command(app, invocation, "run", "Run a job, or continue it",
                  "mpirun haarvest run ber.toml ebn0_db=0:1:10 trials=1000 --time-limit 90m", execute_run);
  const auto set_job = [options = options](const std::string& path) {
    options->job = path;
    if (options->output.empty()) options->output = options->job.stem() += ".h5";
  };
  parser->add_option_function<std::string>("job", set_job, "The job file")->type_name("JOB.toml")->required();
  parser->add_option("overrides", options->overrides, "Replace keys of the job file; key=none removes one")
      ->type_name("KEY=VALUE");
  parser
      ->add_option("-o,--output", options->output,
                   "The result file; by default JOB.h5 in the working directory")
      ->type_name("FILE.h5");
  add_duration(*parser, "--time-limit", options->time_limit,
               "Save and stop with status 75 after this long: 90m, 1.5h, 2d or 04:00:00");
  add_duration(*parser, "--checkpoint", options->checkpoint,
               std::format("The time between saves; by default {}s", options->checkpoint));
  parser->add_flag("--overwrite", options->overwrite,
                   "Start again, and move the stored results to FILE.h5.replaced/");
  parser->add_flag("--dry-run", options->dry_run, "Check the job and estimate its memory and core-hours");
}

void add_show(CLI::App& app, Invocation& invocation) {
  const auto [parser, options] =
      add_command(app, invocation, "show", "Print a result file as a table, also while its job runs",
                  "haarvest show ber.h5 --csv > ber.csv", execute_show);
  parser->add_option("file", options->file, "The result file")->type_name("FILE.h5")->required();
  parser->add_flag("--csv", options->csv, "One row for each point, at full precision");
  CLI::Option* at =
      parser->add_option("--at", options->at, "Print where each curve crosses a value, such as ber=1e-3");
  at->type_name("VARIABLE=VALUE");
  parser
      ->add_option("--along", options->along, "The axis of those curves; by default the longest numeric one")
      ->type_name("AXIS")
      ->needs(at);
}

void add_merge(CLI::App& app, Invocation& invocation) {
  const auto [parser, options] = add_command(app, invocation, "merge", "Join result files along their axes",
                                             "haarvest merge seed*.h5 -o all.h5 --pool", execute_merge);
  parser->add_option("files", options->inputs, "The result files")->type_name("FILE.h5")->required();
  parser->add_option("-o,--output", options->output, "The joined file")->type_name("ALL.h5")->required();
  parser->add_flag("--pool", options->pool, "Add up the trials of all seeds");
  parser->add_flag("--overwrite", options->overwrite, "Replace the output if it exists");
}

void add_replay(CLI::App& app, Invocation& invocation) {
  const auto [parser, options] =
      add_command(app, invocation, "replay", "Rerun one trial and write its H, x, y, estimate and trace",
                  "haarvest replay ber.h5 matrix=wbes ebn0_db=6 --trial 17 -o trial.h5", execute_replay);
  parser->add_option("file", options->file, "The result file")->type_name("FILE.h5")->required();
  parser->add_option("point", options->selections, "The point's value on each axis")->type_name("AXIS=VALUE");
  const auto set_trial = [options = options](const std::string& text) {
    const Key key{.name = "--trial", .kind = Key::Kind::integer, .help = "", .low = {0}};
    options->trial = std::get<std::int64_t>(to_value(key, text));
    key.check(options->trial);
  };
  parser->add_option_function<std::string>("--trial", set_trial, "The trial's number, counted from 0")
      ->type_name("N")
      ->required();
  parser->add_option("-o,--output", options->output, "The file to write")->type_name("TRIAL.h5")->required();
  parser->add_flag("--overwrite", options->overwrite, "Replace the output if it exists");
}

std::string format_version() {
  return std::format("haarvest {} (commit {})\nbuilt with {} for {}", build_info::version, build_info::commit,
                     build_info::compiler, build_info::instruction_set);
}

}  // namespace

Invocation parse_command_line(int argc, const char* const* argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  Invocation invocation;
  // The plot tool reads its own arguments, --help among them.
  if (!arguments.empty() && arguments.front() == "plot") {
    const PlotOptions options{{arguments.begin() + 1, arguments.end()}};
    invocation.command = [options] { return execute_plot(options); };
    return invocation;
  }

  CLI::App app("Monte Carlo experiments on random linear channels, y = f(Hx + noise), beside their theory",
               "haarvest");
  app.set_version_flag("--version", format_version(), "Print the version and exit");
  app.require_subcommand(0, 1);
  add_run(app, invocation);
  add_show(app, invocation);
  app.add_subcommand("plot", "Draw a result file");
  add_merge(app, invocation);
  add_replay(app, invocation);
  app.add_subcommand("list", "List the matrices, priors, channels, decoders and job keys")
      ->footer("Example:\n  haarvest list")
      ->callback([&] { invocation.command = execute_list; });
  app.footer(
      "Example:\n  mpirun haarvest run ber.toml && haarvest plot ber.h5\n\n"
      "Exit status: 0 complete; 2 bad job or usage; 75 stopped early, run it again to continue; "
      "1 otherwise.");

  const auto make_usage_error = [&](std::string_view message) {
    const std::string command =
        app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    return Invocation{
        {}, std::format("haarvest: {}\nSee `haarvest {}--help`.\n", message, command), exit_invalid};
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {{}, app.help()};
  } catch (const CLI::CallForVersion&) {
    return {{}, format_version() + "\n"};
  } catch (const CLI::ExtrasError& error) {
    if (app.got_subcommand("run"))
      return make_usage_error(std::format("{}. Keys of the job go as key=value", error.what()));
    if (!app.get_subcommands().empty()) return make_usage_error(error.what());
    std::vector<std::string> commands;
    for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
    return make_usage_error(std::format("{} is not a command: choose {}", format_excerpt(arguments.front()),
                                        format_alternatives(commands)));
  } catch (const CLI::ParseError& error) {
    return make_usage_error(error.what());
  } catch (const InvalidInput& error) {
    return make_usage_error(error.what());
  }
  if (!invocation.command) return {{}, app.help(), exit_invalid};
  return invocation;
}

}  // namespace haarvest
