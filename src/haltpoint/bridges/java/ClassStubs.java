package haltpoint;

import com.sun.jdi.*;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Writes a class file without code for a class that the program has loaded, with every member public.
 * Against these, the compiler sees private members, and needs no class path, whatever loaded the class.
 */
final class ClassStubs {
    private static final int PUBLIC = 0x1;
    private static final int STATIC = 0x8;
    private static final int INTERFACE = 0x200;
    private static final int ENUM = 0x4000;
    private static final int CLASS_FLAGS = 0x0610;
    /** Static, final, varargs and abstract. Not synthetic, as the compiler would hide such a member. */
    private static final int MEMBER_FLAGS = 0x0498;
    private static final int JAVA_8 = 52;

    private final ByteArrayOutputStream poolBytes = new ByteArrayOutputStream();
    private final ByteArrayOutputStream bodyBytes = new ByteArrayOutputStream();
    private final DataOutputStream pool = new DataOutputStream(poolBytes);
    private final DataOutputStream body = new DataOutputStream(bodyBytes);
    private final Map<String, Integer> indexes = new HashMap<>();
    private final ReferenceType type;
    private final Map<String, ReferenceType> loaded;
    private final String fromPackage;
    private final Set<String> variables = new HashSet<>();

    private ClassStubs(ReferenceType type, Map<String, ReferenceType> loaded, String fromPackage) {
        this.type = type;
        this.loaded = loaded;
        this.fromPackage = fromPackage;
    }

    /** `neighbours` are the binary names of the classes in the type's package, loaded or not. */
    static byte[] write(ReferenceType type, Map<String, ReferenceType> loaded, Set<String> neighbours,
        String fromPackage)
        throws IOException {
        return new ClassStubs(type, loaded, fromPackage).write(neighbours);
    }

    private byte[] write(Set<String> neighbours) throws IOException {
        for (String name = type.name(); name != null; name = isMember(name) ? Signatures.outer(name) : null) {
            if (loaded.containsKey(name)) {
                variables.addAll(Signatures.parameters(loaded.get(name).genericSignature(), Set.of()).keySet());
            }
        }
        List<InterfaceType> interfaces = type instanceof ClassType own ? own.interfaces()
            : ((InterfaceType) type).superinterfaces();
        body.writeShort(flags(type.name()) & ~STATIC);
        body.writeShort(classIndex(type.name()));
        body.writeShort(classIndex(type instanceof ClassType own ? own.superclass().name() : Conversions.OBJECT));
        body.writeShort(interfaces.size());
        for (InterfaceType each : interfaces) {
            body.writeShort(classIndex(each.name()));
        }
        members(type.fields());
        members(type.methods().stream().filter(each -> !each.isSynthetic() && !each.isStaticInitializer()).toList());
        signature(type.genericSignature(), 1);
        innerClasses(neighbours.stream().filter(name -> isMember(name) && neighbours.contains(Signatures.outer(name))
            && (Signatures.outer(name).equals(type.name()) || (type.name() + "$").startsWith(name + "$"))).sorted()
            .toList());

        ByteArrayOutputStream whole = new ByteArrayOutputStream();
        DataOutputStream header = new DataOutputStream(whole);
        header.writeInt(0xCAFEBABE);
        header.writeInt(JAVA_8);
        header.writeShort(indexes.size() + 1);
        poolBytes.writeTo(whole);
        bodyBytes.writeTo(whole);
        return whole.toByteArray();
    }

    private static boolean isMember(String name) {
        return Signatures.outer(name) != null && !Signatures.isLocal(name) && !name.endsWith("$");
    }

    /** A class that the JVM would keep from the expression's package stays closed to the compiler too. */
    private int flags(String name) {
        ReferenceType each = loaded.get(name);
        if (each == null) {
            return PUBLIC | STATIC;
        }
        boolean open = each.isPublic() || each.isProtected() || TypeNames.packageOf(name).equals(fromPackage);
        boolean isEnum = each instanceof ClassType own && own.superclass().name().equals("java.lang.Enum");
        return each.modifiers() & (CLASS_FLAGS | STATIC) | (open ? PUBLIC : 0) | (isEnum ? ENUM : 0)
            | (each instanceof InterfaceType ? INTERFACE : 0);
    }

    private void members(List<? extends TypeComponent> members) throws IOException {
        body.writeShort(members.size());
        for (TypeComponent member : members) {
            boolean constant = member instanceof Field field && field.isEnumConstant();
            body.writeShort(member.modifiers() & MEMBER_FLAGS | PUBLIC | (constant ? ENUM : 0));
            body.writeShort(textIndex(member.name()));
            body.writeShort(textIndex(member.signature()));
            signature(member.genericSignature(), 0);
        }
    }

    /** Begins a list of attributes. A local class is written apart from the type variables of its method. */
    private void signature(String signature, int others) throws IOException {
        boolean usable = signature != null && Signatures.isClosed(signature, variables);
        body.writeShort(others + (usable ? 1 : 0));
        if (usable) {
            body.writeShort(textIndex("Signature"));
            body.writeInt(2);
            body.writeShort(textIndex(signature));
        }
    }

    private void innerClasses(List<String> names) throws IOException {
        body.writeShort(textIndex("InnerClasses"));
        body.writeInt(2 + 8 * names.size());
        body.writeShort(names.size());
        for (String name : names) {
            body.writeShort(classIndex(name));
            body.writeShort(classIndex(Signatures.outer(name)));
            body.writeShort(textIndex(name.substring(name.lastIndexOf('$') + 1)));
            body.writeShort(flags(name));
        }
    }

    private int textIndex(String text) throws IOException {
        if (indexes.putIfAbsent("text " + text, indexes.size() + 1) == null) {
            pool.writeByte(1);
            pool.writeUTF(text);
        }
        return indexes.get("text " + text);
    }

    private int classIndex(String name) throws IOException {
        int text = textIndex(name.replace('.', '/'));
        if (indexes.putIfAbsent("class " + name, indexes.size() + 1) == null) {
            pool.writeByte(7);
            pool.writeShort(text);
        }
        return indexes.get("class " + name);
    }
}
