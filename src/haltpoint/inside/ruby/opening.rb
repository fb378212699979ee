# frozen_string_literal: true

# rdbg 1.4 listens before its session exists, and a client that connects by then kills the program.
# This is loaded ahead of rdbg, and must leave the choice of its version to whoever loads it.
TracePoint.new(:end) do |point|
  next unless point.path.end_with?("debug/server.rb") && point.self.name == "DEBUGGER__::UI_ServerBase"

  point.disable
  point.self.prepend(Module.new do
    def accept
      sleep 0.001 until defined?(DEBUGGER__::SESSION) # Nothing announces it.
      super
    end
  end)
end.enable
