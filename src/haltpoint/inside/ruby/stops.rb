# frozen_string_literal: true

module Haltpoint
  # Decides where to stop, and has rdbg hold the threads there. Over DAP, rdbg has no function breakpoints
  # and no uncaught exceptions, 1.4 cannot remove a breakpoint, and a step out ends in the callee.
  module Stops
    Frame = Struct.new(:path, :line, :name, :native, :binding, :iseq, :returned)
    Breakpoint = Struct.new(:id, :condition, :path, :line, :owner, :name, :hooks)

    DEBUGGER = [__FILE__, DEBUGGER__.method(:open).source_location[0]]
               .map { |file| Values.utf8("#{File.dirname(file)}/") }
    LIBRARIES = [*RbConfig::CONFIG.values_at("rubylibprefix", "rubyarchdir", "vendordir", "sitedir"),
                 *(Gem.path if defined?(Gem))].grep(/./).map { |folder| Values.utf8("#{folder}/") } + ["<", "(eval"]
    DEPTHS = { call: 1, b_call: 1, c_call: 1, class: 1, return: -1, b_return: -1, c_return: -1, end: -1 }.freeze
    KEPT_EXCEPTIONS = 16
    # Ruby 3.1 frees a method's list of hooks with the last of them, though a thread that is held
    # in that method by a step or by rdbg goes on to read the list (Ruby's bug 18730).
    FREES_HOOKS_IN_USE = RUBY_VERSION < "3.2"

    @breakpoints = {}
    @idle_hooks = {}
    @raised = {}.compare_by_identity
    @filters = {}
    @last_id = 0

    class << self
      def library?(path)
        path.start_with?(*LIBRARIES, *DEBUGGER) || path.match?(%r{/vendor/bundle/|/gems/[^/]+-\d+\.\d})
      end

      # The path as UTF-8. Under the C locale, Ruby marks it with another encoding.
      def path_of(code)
        Values.utf8(code.absolute_path || code.path)
      end

      def capture
        DEBUGGER__.capture_frames(DEBUGGER.last)
      end

      def frames(captured)
        place = nil
        captured.reverse.filter_map do |each|
          place = each.location if each.location.path # In Ruby 4, a frame of C has no place of its own.
          next if place.nil? || (path = path_of(place)).start_with?(*DEBUGGER)

          Frame.new(path, place.lineno, name_of(each), each.iseq.nil?, each.binding, each.iseq)
        end.reverse
      end

      # Frames without locals, for a thread that is blocked or a stack that overflowed.
      def frames_of_backtrace(lines)
        found = Array(lines).filter_map { |line| Values.utf8(line).match(/\A(.+?):(\d+):in [`'](.*)'\z/)&.captures }
        found = found.reject { |path, *| path.start_with?(*DEBUGGER) }
        found.zip(found.drop(1)).map do |(path, line, name), below|
          native = below && below[0, 2] == [path, line] && below[2] != name && !name.start_with?("block ")
          Frame.new(path.start_with?("<", "(") ? path : Values.utf8(File.expand_path(path.b)), line.to_i, name, native)
        end
      end

      def name_of(frame)
        label = frame.location.label.to_s.sub(/[\w:]+[#.](?=\S+\z)/, "")
        owner = frame.class
        return label if owner.nil? || owner == Object || label.include?(" ")
        return "#{Values.core_send(Module, frame.self, :name)}.#{label}" if owner.singleton_class? && Module === frame.self

        (name = Values.core_send(Module, owner, :name)) ? "#{name}##{label}" : label
      end

      def clear
        @breakpoints.each_key { |group| replace(group, []) }
        catch_exceptions({})
        cancel_step
        @loading&.disable
      end

      # Breakpoints

      def all_breakpoints
        @breakpoints.values.flatten(1)
      end

      # Replaces a group's breakpoints, and describes the new ones. `group` is a file, or :functions.
      def replace(group, wanted)
        @breakpoints[group]&.each { |old| remove_hooks(old.hooks) }
        path = Values.utf8(File.exist?(group) ? File.realpath(group) : group) unless group == :functions
        @breakpoints[group] = wanted.map do |each|
          owner, _, name = each["name"].to_s.rpartition(/[#.]|::/)
          Breakpoint.new(@last_id += 1, each["condition"], path, each["line"], owner, name, {})
        end
        @loading ||= TracePoint.new(:script_compiled) { |point| loaded(point.instruction_sequence) unless point.eval_script }
        @loading.enable unless @loading.enabled?
        bind_loaded(@breakpoints[group])
        @breakpoints[group].map { |each| describe(each) }
      end

      # Emptying `hooks` makes them do nothing. Where removing the last is unsafe, one stays at each place.
      def remove_hooks(hooks)
        hooks.each do |place, hook|
          hook, @idle_hooks[place] = @idle_hooks[place], hook if FREES_HOOKS_IN_USE
          hook&.disable
        end.clear
      end

      def add_hook(breakpoint, iseq, line, *events, &action)
        hooks = breakpoint.hooks
        return if hooks.key?(place = [iseq, line])

        hooks[place] = TracePoint.new(*events) { |point| action.call(point) unless hooks.empty? }
        hooks[place].enable(target: iseq, target_line: line)
      end

      def bind_loaded(breakpoints = all_breakpoints.select { |each| each.hooks.empty? })
        return if breakpoints.empty?

        code = []
        ObjectSpace.each_iseq { |iseq| code << iseq }
        breakpoints.each { |each| bind(each, code) }
      end

      def loaded(root)
        path = path_of(root)
        if path && all_breakpoints.any? { |each| each.path && File.basename(each.path) == File.basename(path) }
          Haltpoint.emit("loadedSource", reason: "new", source: { path: path })
        end
        wanted = all_breakpoints.select { |each| each.path.nil? || each.path == path }
        code = with_nested(root) unless wanted.empty?
        wanted.each { |each| Haltpoint.emit("breakpoint", reason: "changed", breakpoint: describe(each)) if bind(each, code) }
      end

      def with_nested(iseq, found = [])
        iseq.each_child { |child| with_nested(child, found) }
        found << iseq
      end

      def lines(iseq)
        iseq.trace_points.filter_map { |line, event| line if event == :line }
      end

      def describe(breakpoint)
        return { id: breakpoint.id, verified: true, line: breakpoint.line } if breakpoint.hooks.any?

        missing = breakpoint.path ? "no code at or after this line" : "no method of that name"
        { id: breakpoint.id, verified: false, message: "Ruby has loaded #{missing}" }
      end

      def bind(breakpoint, code)
        return bind_method(breakpoint, code) unless breakpoint.path

        code = code.select { |iseq| path_of(iseq) == breakpoint.path }
        first = code.find { |iseq| iseq.first_lineno == breakpoint.line && method?(iseq) }
        line = (first && lines(first).min) || code.flat_map { |iseq| lines(iseq) }.select { |n| n >= breakpoint.line }.min
        return false unless line

        breakpoint.line = line
        # A hook on some code covers the code nested in it.
        containing = code.select { |iseq| lines(iseq).include?(line) }
        (containing - containing.flat_map { |iseq| with_nested(iseq)[0..-2] }).each do |iseq|
          add_hook(breakpoint, iseq, line, :line) { |point| reached(breakpoint, point) }
        end
      end

      def method?(iseq)
        iseq.trace_points.any? { |_, event| event == :call }
      end

      def bind_method(breakpoint, code)
        named = code.select { |iseq| iseq.label == breakpoint.name && method?(iseq) }
        named.reject! { |iseq| library?(path_of(iseq)) } if breakpoint.owner.empty?
        named.each do |iseq|
          add_hook(breakpoint, iseq, nil, :call, :line, :return) do |point|
            entered = Thread.current[:haltpoint_entered].equal?(breakpoint)
            Thread.current[:haltpoint_entered] = (breakpoint if point.event == :call && receiver_is?(breakpoint.owner, point.self))
            reached(breakpoint, point) if entered
          end
        end.any?
      end

      def receiver_is?(name, receiver)
        name.empty? || [*(receiver.ancestors if Module === receiver), *Values.kernel_send(receiver, :class).ancestors]
          .any? { |kind| "::#{Values.core_send(Module, kind, :name)}".end_with?("::#{name.delete_prefix('::')}") }
      end

      def reached(breakpoint, point)
        return if Thread.current[:haltpoint_stepped] || !condition_met?(breakpoint, point)

        Haltpoint.stop_thread(frames(capture), reason: "breakpoint", hitBreakpointIds: [breakpoint.id]) { breakpoint.hooks.any? }
      end

      def condition_met?(breakpoint, point)
        breakpoint.condition.nil? || point.binding.eval(breakpoint.condition)
      rescue StandardError, ScriptError => e
        problem = "The condition `#{breakpoint.condition}` failed: #{Haltpoint.error_text(e)}"
        Haltpoint.emit("output", category: "important", output: problem)
        true
      end

      # Exceptions

      # `filters` maps "raised" and "uncaught" to the names of classes; to none, for every class.
      def catch_exceptions(filters)
        @filters = filters
        @raising ||= TracePoint.new(:raise) { |point| raised(point.raised_exception, Values.utf8(point.path)) }
        @raising.disable
        filters.empty? ? @raised.clear : @raising.enable
      end

      # An exception is known to be uncaught only at exit, when its frames are gone, so they are kept.
      def raised(error, path)
        return if @raised.key?(error) || path.start_with?(*DEBUGGER)

        captured = @raised[error] = capture
        @raised.shift while @raised.size > KEPT_EXCEPTIONS
        # RubyGems raises and rescues in the course of a `require` that succeeds.
        stop_for_exception(error, "raised") { frames(captured) } unless library?(path) && path.match?(%r{/rubygems[/.]|bundler})
      end

      attr_reader :fatal

      def exiting(error)
        @fatal = error
        cancel_step
        stop_for_exception(error, "uncaught") { @raised[error] ? frames(@raised[error]) : frames_of_backtrace(error.backtrace) }
      end

      def stop_for_exception(error, filter)
        return if error.nil? || SystemExit === error || SignalException === error
        return unless (names = @filters[filter]) && (names.empty? || names.any? { |name| receiver_is?(name, error) })

        stack = yield
        Haltpoint.stop_thread(stack, reason: "exception", text: Values.type_name(error), error: error) if stack.any?
      end

      # Steps

      def cancel_step
        @step&.disable
      end

      def step(command, thread, stack, anywhere)
        depth = stack.index { |frame| !frame.native && !frame.path.start_with?("<") } || 0
        origin = stack[depth]
        anywhere = library?(origin.path) if depth.positive?
        blocks = command == "next" ? block_lines(origin) : []
        floor = 0
        unwinding = false
        wanted = ->(path) { anywhere ? !path.start_with?("<", "(eval") : !library?(path) }
        @step = TracePoint.new(:line, :raise, *DEPTHS.keys) do |point|
          path = Values.utf8(point.path)
          next if path.start_with?(*DEBUGGER)

          if point.event == :raise
            unwinding = true
          elsif point.event == :line
            unwinding = false
            arrived = case command
                      when "stepIn" then true
                      when "next" then depth <= 0 || floor.negative? || blocks.include?(point.lineno) && point.path == origin.iseq.path
                      else floor.negative? && depth <= floor
                      end
            stepped(point) if arrived && wanted.call(path)
          elsif (depth += DEPTHS[point.event]) < floor
            floor = depth
            returned(point, wanted) if !unwinding && %i[return b_return].include?(point.event)
          end
        end
        @step.enable(target_thread: thread)
      end

      # The lines of the blocks that a statement holds, which a step over it treats as a loop's body.
      def block_lines(frame)
        return [] unless frame&.iseq

        following = lines(frame.iseq).select { |line| line > frame.line }.min || Float::INFINITY
        blocks = with_nested(frame.iseq)[0..-2].select { |iseq| iseq.label.start_with?("block") }
        blocks.flat_map { |iseq| lines(iseq) }.select { |line| line > frame.line && line < following }
      end

      # A breakpoint's hook runs after a step's. It must not stop the thread a second time on this line.
      def stepped(point, reason = "step")
        stack = frames(capture)
        here = all_breakpoints.select do |each|
          next each.path == stack[0].path && each.line == point.lineno && condition_met?(each, point) if each.path

          Thread.current[:haltpoint_entered].equal?(each) && condition_met?(each, point)
        end
        Haltpoint.stop_thread(stack, reason: here.any? ? "breakpoint" : reason, hitBreakpointIds: here.map(&:id))
        Thread.current[:haltpoint_stepped] = true
        TracePoint.new(:line) do |once|
          Thread.current[:haltpoint_stepped] = nil
          once.disable
        end.enable(target_thread: Thread.current)
      end

      def returned(point, wanted)
        stack = frames(capture).drop(1)
        return if stack.empty? || stack[0].native || !wanted.call(stack[0].path)

        stack[0].returned = [point.return_value]
        Haltpoint.stop_thread(stack, reason: "step")
      end
    end
  end
end
