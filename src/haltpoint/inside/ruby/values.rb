# frozen_string_literal: true

module Haltpoint
  # Values as DAP shows them. rdbg inspects the whole of each, however large, and cannot assign.
  module Values
    Locals = Struct.new(:returned)
    GLOBALS = Object.new
    KERNEL = %i[class method instance_variables instance_variable_get instance_variable_set]
             .to_h { |name| [name, Kernel.instance_method(name)] }

    module_function

    # Calls Kernel's own method, even on a BasicObject or an object that redefines it.
    def kernel_send(object, name, *arguments)
      KERNEL[name].bind_call(object, *arguments)
    end

    def utf8(string)
      string = string.to_s
      return string if string.ascii_only?

      string = string.dup.force_encoding("UTF-8") if [Encoding::BINARY, Encoding::US_ASCII].include?(string.encoding)
      string.encode("UTF-8", invalid: :replace, undef: :replace).scrub
    end

    def preview(value, room, outer = [])
      return "…" if outer.size > 3 && size(value).positive? || outer.any? { |each| each.equal?(value) }

      opening, closing, label = brackets_of(value)
      return inspected(value, [room, 300].max) unless opening

      parts = []
      members(value).each do |name, member|
        break parts << "… #{size(value)} in all" unless room.positive?

        parts << "#{label && "#{name}#{label}"}#{preview(member, [room, 40].max, [*outer, value])}"
        room -= parts.last.size + 2
      end
      "#{parts.empty? ? opening.strip : opening}#{parts.join(', ')}#{closing}"
    rescue StandardError, ScriptError, SystemStackError => e
      "#<#{kernel_send(value, :class)}: inspect raised #{e.class}>"
    end

    def inspected(value, room)
      return "#{utf8(value[0, room].inspect)}… (#{value.size} chars)" if String === value && value.size > room

      shown = utf8(value.inspect)
      shown.size > room + 2 && !(String === value) ? "#{shown[0, room]}…" : shown
    end

    # The brackets of a value that is shown by its members, and what follows each member's name.
    def brackets_of(value)
      kind = kernel_send(value, :class)
      owner = Kernel === value ? kernel_send(value, :method, :inspect).owner : Kernel
      return ["[", "]"] if owner == Array
      return ["{", "}", "=>"] if owner == Hash
      return ["#<#{kind} {", "}>"] if owner.name == "Set"

      ["#<#{kind.name || 'struct'} ", ">", "="] if [Kernel, Struct].include?(owner)
    end

    def indexed?(value)
      Array === value || defined?(::Set) && ::Set === value
    end

    def size(value)
      indexed?(value) || Hash === value ? value.size : members(value).count
    end

    # Each member's name and value, and a way to assign to it.
    def members(value, binding = nil)
      return enum_for(:members, value, binding) unless block_given?

      if Locals === value
        locals(value, binding) { |*member| yield(*member) }
      elsif GLOBALS.equal?(value)
        (global_variables.grep(/\A\$[a-z_]\w/i) - %i[$FILENAME]).sort.each { |name| yield name, eval(name.to_s) }
      elsif indexed?(value)
        value.each_with_index { |item, index| yield index, item, ->(new) { value[index] = new } }
      elsif Hash === value
        value.each_pair { |key, item| yield preview(key, 80), item, ->(new) { value[key] = new } }
      elsif Struct === value || defined?(::Data) && ::Data === value
        value.to_h.each { |name, item| yield name, item, ->(new) { value[name] = new } }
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
