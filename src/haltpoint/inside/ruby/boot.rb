# frozen_string_literal: true

# Loaded by `ruby -r`: opens rdbg, and holds the program until its breakpoints are set.
# The rdbg command does this through RUBYOPT, which makes every child Ruby wait for a debugger too.

lambda do
  address, gemfile = %w[HALTPOINT_RDBG HALTPOINT_GEMFILE].map { |name| ENV.delete(name) }
  if gemfile
    # The bundle goes first, so that it picks the version of json. It hides the gems that it does not list.
    folders = lambda do |name|
      spec = Gem::Specification.find_all_by_name(name).max_by(&:version)
      return [] if spec.nil? || spec.default_gem?

      spec.full_require_paths + spec.runtime_dependencies.flat_map { |each| folders.call(each.name) }
    end
    hidden = folders.call("debug")
    ENV["BUNDLE_GEMFILE"] = gemfile
    require "bundler/setup"
    $LOAD_PATH.concat(hidden.uniq) unless Gem.loaded_specs.key?("debug")
  end
  require_relative "opening"
  begin
    %w[session server server_dap].each { |part| require "debug/#{part}" }
  rescue LoadError => e
    abort "Ruby #{RUBY_VERSION} cannot load rdbg: #{e.message}. Run `gem install debug`."
  end
  %w[values stops unseen control].each { |part| require_relative part }

  $stdout.sync = true
  { log_level: "ERROR", no_rc: true, fork_mode: "parent" }.each { |key, value| DEBUGGER__::CONFIG[key] = value }
  Haltpoint.start
  if address.match?(/\A\d+\z/)
    DEBUGGER__.open_tcp(host: "127.0.0.1", port: address.to_i, nonstop: true)
  else
    DEBUGGER__.open_unix(sock_path: address, nonstop: true)
  end
  Haltpoint::CONFIGURED.pop
end.call
