# frozen_string_literal: true

module Haltpoint
  # Tells of code that runs where no hook of ours is: in a child, after `exec`, or in a Ractor.
  module Unseen
    class << self
      def watch
        @reaped = reaped
        return if @ractors

        @ractors = TracePoint.new(:call) { report("code", "the program started a Ractor, which cannot be watched") }
        @ractors.enable(target: Ractor.method(:new))
        announce(Kernel, :exec, hidden: true)
        announce(Kernel.singleton_class, :exec)
        %i[exec daemon].each { |name| announce(Process.singleton_class, name) }
      end

      # A hook on every call of C would slow the program, so children are found by their traces.
      def report_children
        return if @has_children

        @has_children = reaped > @reaped || Dir["/proc/self/task/*/children"].any? { |file| !File.read(file).empty? }
        report("process", "the program started a child process, and children are not followed") if @has_children
      rescue SystemCallError
        nil # A thread has just ended.
      end

      def report(kind, text)
        Haltpoint.emit("unseen", kind: kind, text: text)
      end

      private

      def reaped
        Process.times.then { |times| times.cutime + times.cstime }
      end

      # These leave without running `at_exit`.
      def announce(owner, name, hidden: false)
        owner.prepend(Module.new do
          define_method(name) do |*arguments|
            Unseen.report("process", "the program called #{name}, and what ran next was not watched")
            super(*arguments)
          end
          ruby2_keywords name
          private name if hidden
        end)
      end
    end
  end
end
