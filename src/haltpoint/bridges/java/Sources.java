package haltpoint;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.Location;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Finds the file behind a place in a class, which records only its package and the file's name. */
final class Sources {
    private static final int MAX_FOLDERS = 5000;

    private final List<String> roots;
    private final String project;
    private final Map<String, Optional<Path>> found = new HashMap<>();
    private Map<String, List<Path>> byName;

    Sources(List<String> roots, String project) {
        this.roots = roots;
        this.project = project;
    }

    /** Reads a file that the caller has named, which from now on stands for its classes. */
    SourceFile open(Path path) {
        SourceFile file = new SourceFile(path);
        if (Files.isRegularFile(path)) {
            found.put(file.packageName() + "/" + file.name(), Optional.of(path));
        }
        return file;
    }

    /** Null if the file is not on this machine. */
    Path of(Location place) throws AbsentInformationException {
        String name = place.sourceName();
        String relative = place.sourcePath().replace(File.separatorChar, '/');
        String packageName = relative.substring(0, Math.max(0, relative.lastIndexOf('/'))).replace('/', '.');
        String key = packageName + "/" + name;
        if (!found.containsKey(key)) {
            found.put(key, Optional.ofNullable(find(relative, packageName, name, !Jdk.owns(place))));
        }
        return found.get(key).orElse(null);
    }

    private Path find(String relative, String packageName, String name, boolean searches) {
        for (String root : roots) {
            File file = new File(root, relative);
            if (file.isFile()) {
                return file.toPath();
            }
        }
        // A file need not lie in its package's folder. Of several that fit, none is known to be the one.
        List<Path> fitting = new ArrayList<>(searches ? index().getOrDefault(name, List.of()) : List.of());
        fitting.removeIf(each -> !new SourceFile(each).packageName().equals(packageName));
        return fitting.size() == 1 ? fitting.get(0) : null;
    }

    private Map<String, List<Path>> index() {
        if (byName != null) {
            return byName;
        }
        byName = new HashMap<>();
        Deque<File> folders = new ArrayDeque<>(roots.stream().map(File::new).toList());
        folders.add(new File(project));
        Set<File> seen = new HashSet<>();
        while (!folders.isEmpty() && seen.size() < MAX_FOLDERS) {
            File folder = folders.remove();
            File[] entries = seen.add(folder) ? folder.listFiles() : null;
            for (File each : entries == null ? new File[0] : entries) {
                String name = each.getName();
                if (!each.isDirectory()) {
                    byName.computeIfAbsent(name, key -> new ArrayList<>()).add(each.toPath());
                } else if (!name.startsWith(".") && !name.equals("node_modules")
                        && !Files.isSymbolicLink(each.toPath())) {
                    folders.add(each);
                }
            }
        }
        return byName;
    }
}
