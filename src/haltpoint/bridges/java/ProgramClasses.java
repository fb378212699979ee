package haltpoint;

import com.sun.jdi.*;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.*;
import javax.tools.*;

/** The compiler's view of the program: stubs of its loaded classes, and its class path for the rest. */
final class ProgramClasses extends ForwardingJavaFileManager<StandardJavaFileManager> {
    private static final Recent<VirtualMachine, StandardJavaFileManager> CLASS_PATHS = new Recent<>(8);

    /** What the compiler wrote, by binary name. */
    final Map<String, ByteArrayOutputStream> written = new TreeMap<>();
    private final Map<String, ReferenceType> loaded = new HashMap<>();
    private final String fromPackage;

    ProgramClasses(VirtualMachine vm, ClassLoaderReference loader, String fromPackage) throws IOException {
        super(classPath(vm));
        this.fromPackage = fromPackage;
        for (ReferenceType type : vm.allClasses()) {
            if (!(type instanceof ArrayType) && !type.name().contains("/")
                && !type.name().matches("(java|jdk|sun)\\..*")) {
                loaded.merge(type.name(), type, (one, other) -> loader.equals(other.classLoader()) ? other : one);
            }
        }
    }

    /** Whether the JVM may refuse the expression a member of this name, which its stub calls public. */
    boolean isClosed(String className, String member) {
        ReferenceType type = loaded.get(className);
        if (type == null || type.classLoader() == null) {
            return false;
        }
        List<TypeComponent> members = new ArrayList<>(type.fields());
        members.addAll(type.methods());
        return members.stream().anyMatch(each -> each.name().equals(member) && !each.isPublic());
    }

    @Override
    public Iterable<JavaFileObject> list(Location location, String packageName, Set<JavaFileObject.Kind> kinds,
        boolean recurse)
        throws IOException {
        if (location != StandardLocation.CLASS_PATH) {
            return super.list(location, packageName, kinds, recurse);
        }
        Map<String, JavaFileObject> files = new HashMap<>();
        for (JavaFileObject file : super.list(location, packageName, Set.of(JavaFileObject.Kind.CLASS), recurse)) {
            files.putIfAbsent(super.inferBinaryName(location, file), file);
        }
        String prefix = packageName.isEmpty() ? "" : packageName + ".";
        loaded.keySet().stream().filter(name -> TypeNames.packageOf(name).equals(prefix))
            .forEach(name -> files.put(name, new InMemory(name, files.keySet())));
        return files.values();
    }

    @Override
    public String inferBinaryName(Location location, JavaFileObject file) {
        return file instanceof InMemory own ? own.className : super.inferBinaryName(location, file);
    }

    @Override
    public JavaFileObject getJavaFileForOutput(Location location, String className, JavaFileObject.Kind kind,
        FileObject sibling) {
        return new InMemory(className, Set.of());
    }

    private static StandardJavaFileManager classPath(VirtualMachine vm) throws IOException {
        StandardJavaFileManager files = CLASS_PATHS.get(vm);
        if (files == null) {
            files = Expression.compiler().getStandardFileManager(unheard -> {}, Locale.ROOT, null);
            List<File> entries = vm instanceof PathSearchingVirtualMachine paths ? paths.classPath().stream()
                .map(entry -> new File(entry).isAbsolute() ? new File(entry) : new File(paths.baseDirectory(), entry))
                .filter(File::exists).toList() : List.of();
            files.setLocation(StandardLocation.CLASS_PATH, entries);
            CLASS_PATHS.put(vm, files);
        }
        return files;
    }

    private final class InMemory extends SimpleJavaFileObject {
        private final String className;
        private final Set<String> neighbours;

        InMemory(String className, Set<String> neighbours) {
            super(URI.create("program:///" + className.replaceAll("[^\\p{L}\\w$]", "/") + ".class"), Kind.CLASS);
            this.className = className;
            this.neighbours = neighbours;
        }

        @Override
        public InputStream openInputStream() throws IOException {
            return new ByteArrayInputStream(ClassStubs.write(loaded.get(className), loaded, neighbours, fromPackage));
        }

        @Override
        public OutputStream openOutputStream() {
            return written.computeIfAbsent(className, name -> new ByteArrayOutputStream());
        }
    }
}
