# frozen_string_literal: true

module Haltpoint
  # Values as DAP shows them. rdbg inspects the whole of each, however large, and cannot assign.
  module Values
    Locals = Struct.new(:returned)
    GLOBALS = Object.new
    KERNEL = %i[class method instance_variables instance_variable_get instance_variable_set]
             .to_h { |name| [name, Kernel.instance_method(name)] }
    # Ruby's own methods, taken before the program can redefine them.
    CORE = {
      Array => %i[size each], Hash => %i[size each_pair], Struct => %i[each_pair], String => %i[size [] hash],
      Range => %i[begin end], Exception => %i[to_s], Module => %i[to_s name], BasicObject => %i[equal?],
      **(RUBY_VERSION >= "3.2" ? { Data => %i[to_h] } : {})
    }.to_h { |kind, names| [kind, names.to_h { |name| [name, kind.instance_method(name)] }] }
    INSPECT = [NilClass, TrueClass, FalseClass, Integer, Float, Symbol, String, Rational, Complex, Regexp, MatchData,
               Time, Proc, IO, Dir, File::Stat, Encoding, Thread, Fiber, Process::Status]
              .to_h { |kind| [kind, kind.instance_method(:inspect)] }
    # The standard library's classes whose `inspect` shows no other object.
    PLAIN = %w[Date BigDecimal Pathname IPAddr URI::Generic Addrinfo StringScanner].freeze
    DIGESTED_PARTS = 5000
    DIGESTED_DEPTH = 6

    module_function

    # Calls Kernel's own method, even on a BasicObject or an object that redefines it.
    def kernel_send(object, name, *arguments)
      KERNEL[name].bind_call(object, *arguments)
    end

    def core_send(kind, object, name, *arguments, &block)
      CORE[kind][name].bind_call(object, *arguments, &block)
    end

    def type_name(value)
      core_send(Module, kernel_send(value, :class), :to_s)
    end

    def programs_own?(method)
      path, = method.source_location
      path && !Stops.library?(utf8(path))
    end

    def utf8(string)
      string = string.to_s
      return string if string.ascii_only?

      string = string.dup.force_encoding("UTF-8") if [Encoding::BINARY, Encoding::US_ASCII].include?(string.encoding)
      string.encode("UTF-8", invalid: :replace, undef: :replace).scrub
    end

    # A value's text. No method of the program's is called: not `inspect`, `to_s`, `each` or `method_missing`.
    def preview(value, room, outer = [])
      return "…" if outer.size > 3 && size(value).positive? || outer.any? { |each| core_send(BasicObject, each, :equal?, value) }

      text = plain_text(value, [room, 300].max)
      return text if text

      opening, closing, label = brackets_of(value)
      parts = []
      members(value).each do |name, member|
        break parts << "… #{size(value)} in all" unless room.positive?

        parts << "#{label && "#{name}#{label}"}#{preview(member, [room, 40].max, [*outer, value])}"
        room -= parts.last.size + 2
      end
      "#{parts.empty? ? opening.strip : opening}#{parts.join(', ')}#{closing}"
    rescue StandardError, ScriptError, SystemStackError => e
      "#<#{type_name(value)}: reading it raised #{e.class}>"
    end

    # The text of a value that is not shown by its members.
    def plain_text(value, room)
      if String === value
        size = core_send(String, value, :size)
        return utf8(INSPECT[String].bind_call(core_send(String, value, :[], 0, room))) + (size > room ? "… (#{size} chars)" : "")
      end
      shown = inspected(value) or return
      shown.size > room + 2 ? "#{utf8(shown[0, room])}…" : utf8(shown)
    end

    def inspected(value)
      INSPECT.each { |kind, inspect| return inspect.bind_call(value) if kind === value }
      case value
      when Array, Hash then nil
      when Module then core_send(Module, value, :to_s)
      when Exception then "#<#{type_name(value)}: #{message_of(value)}>"
      when Range
        %i[begin end].map { |name| core_send(Range, value, name) }.map { |each| NilClass === each ? "" : preview(each, 40) }
                     .join(value.exclude_end? ? "..." : "..")
      when Kernel
        inspect = kernel_send(value, :method, :inspect)
        inspect.call if PLAIN.include?(core_send(Module, inspect.owner, :name)) && !programs_own?(inspect)
      end
    end

    # An exception's message, or the one that it was raised with if the program computes its own.
    def message_of(error)
      return missing_name(error) if NameError === error && inspects_receiver?(error)
      return error.message if %i[message to_s].none? { |name| programs_own?(kernel_send(error, :method, name)) }

      ["#{core_send(Exception, error, :to_s)} (its own message method was not run)",
       *members(error).map { |name, value| "#{name}=#{Exception === value ? type_name(value) : preview(value, 40)}" }].join(" ")
    end

    # Before Ruby 3.3, the message of a NameError is made with its receiver's `inspect`.
    def inspects_receiver?(error)
      return false if RUBY_VERSION >= "3.3" || Module === error.receiver

      !inspects_safely?(error.receiver, 3)
    rescue ArgumentError # It has none.
      false
    end

    def inspects_safely?(value, depth)
      return false if depth.negative? || !(Kernel === value) || programs_own?(kernel_send(value, :method, :inspect))

      members(value).all? { |_, member| inspects_safely?(member, depth - 1) }
    end

    def missing_name(error)
      "#{NoMethodError === error ? 'undefined or private method' : 'undefined local variable or method'} " \
        "`#{error.name}' for an instance of #{type_name(error.receiver)}"
    end

    # The brackets of a value that is shown by its members, and what follows each member's name.
    def brackets_of(value)
      return ["[", "]"] if Array === value
      return ["{", "}", "=>"] if Hash === value
      return ["#<#{type_name(value)} {", "}>"] if indexed?(value)

      ["#<#{core_send(Module, kernel_send(value, :class), :name) || (Struct === value ? 'struct' : type_name(value))} ", ">", "="]
    end

    def indexed?(value)
      Array === value || !Object.autoload?(:Set) && defined?(::Set) && ::Set === value
    end

    def size(value)
      return core_send(Array, value, :size) if Array === value
      return core_send(Hash, value, :size) if Hash === value

      indexed?(value) ? ::Set.instance_method(:size).bind_call(value) : members(value).count
    end

    # For each of the named locals: a digest of its value, and whether that covers all of it.
    def digests(binding, names)
      names.select { |name| name == "self" || binding.local_variable_defined?(name) }.to_h do |name|
        parts = []
        whole = digest(name == "self" ? binding.receiver : binding.local_variable_get(name), parts, {}.compare_by_identity, 0)
        [name, [parts.hash.to_s, whole]]
      end
    end

    def digest(value, parts, seen, depth)
      return false if parts.size > DIGESTED_PARTS

      text = String === value ? core_send(String, value, :hash) : inspected(value)
      parts << (text || type_name(value))
      return true if text || seen.key?(value)
      return false if depth > DIGESTED_DEPTH

      seen[value] = whole = true
      members(value) do |name, member|
        parts << name
        whole = false unless digest(member, parts, seen, depth + 1)
        break if parts.size > DIGESTED_PARTS && !whole
      end
      whole
    end

    # Each member's name and value, and a way to assign to it.
    def members(value, binding = nil)
      return enum_for(:members, value, binding) unless block_given?

      if Locals === value
        locals(value, binding) { |*member| yield(*member) }
      elsif GLOBALS.equal?(value)
        (global_variables.grep(/\A\$[a-z_]\w/i) - %i[$FILENAME]).sort.each { |name| yield name, eval(name.to_s) }
      elsif indexed?(value)
        each, count = Array === value ? CORE[Array][:each] : ::Set.instance_method(:each), -1
        each.bind_call(value) do |item|
          index = count += 1
          yield index, item, ->(new) { value[index] = new }
        end
      elsif Hash === value
        core_send(Hash, value, :each_pair) { |key, item| yield preview(key, 80), item, ->(new) { value[key] = new } }
      elsif Struct === value
        core_send(Struct, value, :each_pair) { |name, item| yield name, item, ->(new) { value[name] = new } }
      elsif RUBY_VERSION >= "3.2" && ::Data === value
        core_send(::Data, value, :to_h).each { |name, item| yield name, item }
      else
        kernel_send(value, :instance_variables).each do |name|
          assign = ->(new) { kernel_send(value, :instance_variable_set, name, new) }
          yield name, kernel_send(value, :instance_variable_get, name), assign
        end
      end
    end

    def locals(scope, binding)
      scope.returned&.each { |value| yield "(return)", value }
      return unless binding

      receiver = binding.receiver
      yield "self", receiver if size(receiver).positive?
      binding.local_variables.grep_v(/\A_\d\z/).each do |name|
        yield name, binding.local_variable_get(name), ->(new) { binding.local_variable_set(name, new) }
      end
    end

    def completions(typed, binding)
      receiver, start = typed.match(/(?:([@$]*[A-Za-z_][\w:]*)\.)?([@$]*\w*)\z/).captures
      own = "local_variables + instance_variables + methods + private_methods + Object.constants"
      binding.eval(receiver ? "#{receiver}.methods" : own).map(&:to_s).select { |name| name.start_with?(start) }
    rescue NameError
      []
    end
  end
end
