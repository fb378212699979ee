# frozen_string_literal: true

# Answers the DAP requests that rdbg 1.4 to 1.11 lacks or gets wrong, and leaves it the rest.
# A paused thread is in a signal handler, where Ruby allows no Mutex, so each lock here is a Queue.
module Haltpoint
  class Cancelled < Exception; end
  class Termination < SystemExit; end
  class RequestError < StandardError; end

  CONFIGURED = Queue.new
  STOP_LOCK = Queue.new << true
  WRITE_LOCK = Queue.new << true
  ON_STOPPED_THREAD = %w[stackTrace scopes variables evaluate digests setVariable setExpression completions].freeze

  module Server
    # A malformed message counts as a disconnection.
    # rdbg would print its backtrace in the program's output, or raise it there.
    def recv_request
      while (request = super) && request.fetch("command")
        return passed = request unless Haltpoint.intercept(self, request, @q_msg)
      end
    rescue DEBUGGER__::UI_ServerBase::Terminate
      raise
    rescue StandardError, NoMemoryError
      @sock.close # rdbg 1.4 leaves a TCP socket open.
      nil
    ensure
      Haltpoint.detach unless passed
    end

    # rdbg 1.4 kills a stopped program when its client goes away.
    def readline(_prompt)
      @q_msg&.pop || "continue"
    end

    def send(**message)
      data = JSON.generate(message.merge(seq: @seq += 1))
      WRITE_LOCK.pop
      begin
        @sock&.write("Content-Length: #{data.bytesize}\r\n\r\n#{data}")
      rescue IOError, SystemCallError
        nil # The reader notices too.
      ensure
        WRITE_LOCK << true
      end
    end

    def event(kind, *)
      return super unless Haltpoint.active?

      Haltpoint.emit_stopped if kind == :suspended
    end

    def puts(*); end
  end

  module Session
    def process_protocol_request(request)
      Haltpoint.active? ? @tc << [:dap, :haltpoint, request] : super
    end
  end

  module Client
    def process_dap(arguments)
      return super unless arguments[0] == :haltpoint

      Haltpoint.answer(arguments[1])
      event! :result, nil
    end

    def on_trap(*)
      Haltpoint.active? ? Haltpoint.stop_if_pausing : super
    end

    def on_breakpoint(*)
      Haltpoint.active? ? Haltpoint.stop_thread(Stops.frames(Stops.capture), reason: "breakpoint") : super
    end
  end

  DEBUGGER__::UI_DAP.prepend(Server)
  DEBUGGER__::Session.prepend(Session)
  DEBUGGER__::ThreadClient.prepend(Client)

  at_exit do
    if active?
      Unseen.report_children
      Stops.exiting($!)
      emit("terminated") if @launched # A forked child may hold the socket open.
    end
  end

  class << self
    def start
      @pid = Process.pid
      @stacks = {}
      @handles = []
      Unseen.watch
      @stop = { reason: "pause", threadId: DEBUGGER__::ThreadClient.current.id } if defined?(DEBUGGER__::SESSION)
      "started"
    end

    def active?
      @pid == Process.pid
    end

    def detach
      @pid = nil
      Stops.clear
      CONFIGURED << true
    end

    def emit(event, **body)
      @server.send(type: "event", event: event, body: body) if active?
    end

    def error_text(error)
      "#{error.class}: #{Values.utf8(error.message)[0, 2000]}"
    end

    # Threads stop one at a time. The block says whether the stop is still wanted when its turn comes.
    def stop_thread(stack, error: nil, **stop)
      return if !active? || @stacks.key?(Thread.current) || (client = DEBUGGER__::ThreadClient.current).management?

      begin
        @stacks[Thread.current] = stack
        turn = STOP_LOCK.pop
        return if !active? || block_given? && !yield

        Stops.cancel_step
        @stop, @error, @pausing = stop.merge(threadId: client.id), error, false
        client.suspend(:haltpoint, replay_frames: [])
      ensure
        @stacks.delete(Thread.current)
        STOP_LOCK << true if turn
      end
    end

    def stop_if_pausing
      stop_thread(Stops.frames(Stops.capture), reason: "pause") { @pausing } if @pausing && !@stop
    end

    def emit_stopped
      Unseen.report_children
      emit("stopped", **@stop, allThreadsStopped: true)
    end

    # Answers or queues a request; false leaves it to rdbg. rdbg reads `commands` while the program is stopped.
    def intercept(server, request, commands)
      return false unless active?

      @server, @commands, command = server, commands, request["command"]
      @pausing = true if command == "pause"
      return false unless respond_to?("do_#{command}")

      if !ON_STOPPED_THREAD.include?(command)
        answer(request)
      elsif @stop
        commands << request
      else
        server.send_response(request, success: false, message: "The program is running.")
      end
      true
    end

    def answer(request)
      body = public_send("do_#{request['command']}", (request["arguments"] || {}).merge("seq" => request["seq"]))
      @server.send_response(request, **(Hash === body ? body : {}))
    rescue Exception => e # An expression may even call `exit`.
      raise if Termination === e

      @server.send_response(request, success: false, message: RequestError === e ? e.message : error_text(e))
    end

    # Running and stepping

    def do_launch(arguments)
      @launched, @arguments = !@stop, arguments
      nil
    end
    alias do_attach do_launch

    def do_configurationDone(_)
      return @arguments["stopOnEntry"] ? emit_stopped : resume unless @launched

      entry = @arguments["stopOnEntry"] && File.realpath(@arguments["program"])
      if entry
        TracePoint.new(:line) do |point|
          next unless File.identical?(point.path, entry)

          point.disable
          Stops.stepped(point, "entry")
        end.enable(target_thread: Thread.main)
      end
      CONFIGURED << true
    end

    def resume
      stop, @stop, @handles = @stop, nil, []
      @commands << "continue" if stop
    end

    def do_continue(_)
      resume
      { allThreadsContinued: true }
    end

    %w[next stepIn stepOut].each do |command|
      define_method("do_#{command}") do |arguments|
        client = client_of(arguments)
        Stops.step(command, client.thread, stack_of(client), arguments["intoLibraries"])
        resume
      end
    end

    def do_disconnect(arguments)
      return do_terminate(arguments) if arguments["terminateDebuggee"]

      detach
      resume
    end

    def do_terminate(_)
      Stops.clear
      Thread.main.raise(Termination.new(1))
      resume
    end

    def do_setBreakpoints(arguments)
      { breakpoints: Stops.replace(arguments["source"]["path"], arguments["breakpoints"]) }
    end

    def do_setFunctionBreakpoints(arguments)
      { breakpoints: Stops.replace(:functions, arguments["breakpoints"]) }
    end

    def do_setExceptionBreakpoints(arguments)
      Stops.catch_exceptions(arguments["classes"])
      nil
    end

    # Threads, frames and values

    def do_threads(_)
      threads = DEBUGGER__::SESSION.managed_thread_clients.map do |each|
        name = each.thread.name || (each.thread == Thread.main ? "main" : "thread #{each.id}")
        { id: each.id, name: Values.utf8(name) }
      end
      { threads: threads }
    end

    def client_of(arguments)
      DEBUGGER__::SESSION.managed_thread_clients.find { |each| each.id == arguments["threadId"] } or
        raise RequestError, "That thread has ended."
    end

    def stack_of(client)
      captured = client.instance_variable_get(:@target_frames) if client.waiting? || client.thread == Thread.current
      @stacks[client.thread] || (captured&.any? ? Stops.frames(captured) : Stops.frames_of_backtrace(client.thread.backtrace))
    end

    def new_handle(object)
      (@handles << object).size
    end

    def do_stackTrace(arguments)
      stack = stack_of(client_of(arguments))
      frames = stack.drop(arguments["startFrame"] || 0).first(arguments["levels"]&.nonzero? || stack.size).map do |each|
        path = each.path
        { id: new_handle(each), name: Values.utf8(each.name), line: each.line, column: 1, native: each.native,
          source: path.start_with?("<", "(") ? { name: path } : { path: path },
          presentationHint: each.native || Stops.library?(path) ? "subtle" : "normal" }
      end
      { stackFrames: frames, totalFrames: stack.size }
    end

    def binding_of(arguments)
      @handles[arguments["frameId"] - 1].binding or raise RequestError, "Ruby keeps no variables for this frame."
    end

    def reference(value, binding)
      size = Values.members(value, binding).count if Values::Locals === value
      size ||= Values.size(value)
      { variablesReference: size.zero? ? 0 : new_handle([value, binding]),
        (Values.indexed?(value) ? :indexedVariables : :namedVariables) => size }
    end

    def variable(value, binding, room = 100)
      { value: Values.preview(value, room), type: Values.type_name(value), **reference(value, binding) }
    end

    def do_scopes(arguments)
      frame = @handles[arguments["frameId"] - 1]
      { scopes: [{ name: "Locals", **reference(Values::Locals.new(frame.returned), frame.binding) },
                 { name: "Globals", variablesReference: new_handle([Values::GLOBALS, frame.binding]) }] }
    end

    def do_variables(arguments)
      parent, binding = @handles[arguments["variablesReference"] - 1]
      return { variables: [] } if arguments["filter"] == (Values.indexed?(parent) ? "named" : "indexed")

      page = Values.members(parent, binding).lazy.map { |*member| member }.drop(arguments["start"] || 0)
      page = arguments["count"] ? page.first(arguments["count"]) : page.to_a
      { variables: page.map { |name, value| { name: Values.utf8(name), **variable(value, binding) } } }
    end

    def evaluate(source, binding, arguments)
      loaded = $LOADED_FEATURES.size
      @evaluating = [arguments["seq"], Thread.current]
      binding.eval(source, "(expression)")
    ensure
      @evaluating = nil
      Stops.bind_loaded if $LOADED_FEATURES.size != loaded # No hook runs inside another.
    end

    def do_cancel(arguments)
      number, thread = @evaluating
      thread.raise(Cancelled) if number == arguments["requestId"]
    end

    def do_evaluate(arguments)
      binding = binding_of(arguments)
      shown = variable(evaluate(arguments["expression"], binding, arguments), binding, 3800)
      shown.merge(result: shown.delete(:value))
    end

    def do_digests(arguments)
      { digests: Values.digests(binding_of(arguments), arguments["names"]) }
    end

    def do_setVariable(arguments)
      parent, binding = @handles[arguments["variablesReference"] - 1]
      _, _, assign = Values.members(parent, binding).find { |name, *| name.to_s == arguments["name"] }
      raise RequestError, "there is no member of that name to assign to." unless assign

      value = evaluate(arguments["value"], binding, arguments)
      assign.call(value)
      variable(value, binding)
    end

    def do_setExpression(arguments)
      binding, place = binding_of(arguments), arguments["expression"]
      binding.eval(place) if place.match?(/\A\s*\w+\s*\z/) # A misspelt name would become a new local.
      variable(evaluate("#{place} = (#{arguments['value']}\n)", binding, arguments), binding)
    end

    def do_completions(arguments)
      typed = arguments["text"].lines[(arguments["line"] || 1) - 1].to_s[0, arguments["column"] - 1]
      { targets: Values.completions(typed, binding_of(arguments)).map { |name| { label: name } } }
    end

    def do_exceptionInfo(_)
      raise RequestError, "The program has not stopped on an exception." unless @error

      causes = Enumerator.produce(@error.cause) { |each| each&.cause }.first(5).compact
      inner = causes.map { |each| { typeName: each.class.to_s, message: Values.utf8(Values.message_of(each))[0, 300] } }
      message = Stops.fatal.equal?(@error) ? @error.message : Values.message_of(@error) # Ruby is about to ask for it too.
      { exceptionId: Values.type_name(@error), description: Values.utf8(message), details: { innerException: inner } }
    end
  end
end
