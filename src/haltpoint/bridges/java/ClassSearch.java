package haltpoint;

import com.sun.jdi.PathSearchingVirtualMachine;
import com.sun.jdi.VirtualMachine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Whether a written name means any class that a program has loaded, or could load. */
final class ClassSearch {
    private static final int MAX_FILES = 100_000;

    private ClassSearch() {}

    static boolean exists(VirtualMachine vm, String name) {
        if (vm.allClasses().stream().anyMatch(type -> FunctionPoint.names(name, type.name()))) {
            return true;
        }
        if (vm instanceof PathSearchingVirtualMachine paths) {
            for (String entry : paths.classPath()) {
                if (holds(Path.of(paths.baseDirectory()).resolve(entry), name)) {
                    return true;
                }
            }
        }
        for (ModuleReference module : ModuleFinder.ofSystem().findAll()) {
            try (ModuleReader reader = module.open()) {
                if (has(reader.list(), name)) {
                    return true;
                }
            } catch (IOException unreadable) {
                continue;
            }
        }
        return false;
    }

    private static boolean holds(Path entry, String name) {
        try {
            if (Files.isDirectory(entry)) {
                try (Stream<Path> files = Files.walk(entry)) {
                    return has(files.limit(MAX_FILES).map(each -> entry.relativize(each).toString()), name);
                }
            }
            try (ZipFile jar = new ZipFile(entry.toFile())) {
                return has(jar.stream().map(ZipEntry::getName), name);
            }
        } catch (IOException | UncheckedIOException unreadable) {
            return false;
        }
    }

    private static boolean has(Stream<String> files, String name) {
        String ending = name.substring(Math.max(name.lastIndexOf('.'), name.lastIndexOf('$')) + 1) + ".class";
        return files.filter(file -> file.endsWith(ending))
                .map(file -> file.substring(0, file.lastIndexOf('.')).replace('/', '.').replace('\\', '.'))
                .anyMatch(className -> FunctionPoint.names(name, className));
    }
}
