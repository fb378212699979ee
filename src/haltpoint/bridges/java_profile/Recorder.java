package haltpoint.profile;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import jdk.jfr.Recording;

/**
 * The agent that runs Flight Recorder in a program's JVM. Unlike -XX:StartFlightRecording, it prints
 * nothing, leaves build tools out, and can collect the garbage before it asks what is alive.
 *
 * <p>In the run's folder, PID.began says that it records, PID.ask asks for the recording, PID.jfr is that,
 * and PID.done says that the asking was answered. PID.failed says why there is none. PID.paths has the
 * latest class path.
 */
public final class Recorder implements Runnable {
    private static final int TICK_MS = 10;
    private final Path folder;
    private final String pid = Long.toString(ProcessHandle.current().pid());
    private final Properties told;
    private final boolean isMemory;
    private Recording recording, census;

    private Recorder(Path folder, Properties told) {
        this.folder = folder;
        this.told = told;
        this.isMemory = told.getProperty("what").equals("memory");
    }

    public static void premain(String place, Instrumentation instrumentation) throws Exception {
        Path folder = Path.of(place);
        // A daemon that outlives the run passes its options on.
        if (!Files.exists(folder.resolve("agent.properties"))) return;
        Properties told = new Properties();
        try (var in = Files.newInputStream(folder.resolve("agent.properties"))) {
            told.load(in);
        }
        String command = System.getProperty("sun.java.command", "");
        if (command.matches(told.getProperty("tools"))) return;
        Recorder recorder = new Recorder(folder, told);
        if (!command.startsWith(told.getProperty("maven"))) {
            recorder.begin();
            return;
        }
        String runners = told.getProperty("runners");
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
                if (name != null && runners.contains(" " + name + " ") && instrumentation.removeTransformer(this)) {
                    recorder.begin();
                }
                return null;
            }
        });
    }

    private void begin() {
        try {
            Map<String, String> settings = new HashMap<>();
            for (String key : told.stringPropertyNames()) {
                if (key.startsWith("jdk.")) settings.put(key, told.getProperty(key));
            }
            if (isMemory) {
                // The end of this one begins a chunk, at which the other collects the garbage and counts
                // the objects. At exit too, the older recording ends first.
                census = new Recording();
                census.start();
            }
            recording = new Recording(settings);
            recording.setMaxSize(100 << 20);
            recording.setDestination(file("jfr"));
            recording.start();
            Files.writeString(file("began"), String.join("\n", System.getProperty("java.home"), System.getProperty("user.dir"),
                System.getProperty("java.class.path", ""), System.getProperty("sun.java.command", "")));
            ThreadGroup group = Thread.currentThread().getThreadGroup();
            while (group.getParent() != null) group = group.getParent();
            Thread thread = new Thread(group, this, "JFR haltpoint");
            thread.setDaemon(true);
            thread.start();
        } catch (Throwable error) {
            fail(error);
        }
    }

    @Override
    public void run() {
        java.io.File asked = file("ask").toFile();
        String classPath = "";
        Runtime runtime = Runtime.getRuntime();
        long began = now(), due = isMemory ? 50 : 4000, nextSnapshot = runtime.maxMemory() / 4;
        while (true) {
            try {
                Thread.sleep(TICK_MS);
                // Surefire starts from a jar that it removes, and sets the tests' class path later.
                if (!classPath.equals(System.getProperty("java.class.path", ""))) {
                    classPath = System.getProperty("java.class.path", "");
                    Files.writeString(file("paths"), classPath);
                }
                if (asked.exists()) {
                    if (isMemory) census.stop();
                    recording.stop();
                    Files.writeString(file("done"), "");
                    return;
                }
                long elapsed = now() - began;
                if (!isMemory && elapsed >= due) {
                    // Ever fewer thread dumps, so that a long run's recording stays small.
                    Map<String, String> settings = new HashMap<>(recording.getSettings());
                    settings.put("jdk.ThreadDump#period", elapsed / 100 + " ms");
                    recording.setSettings(settings);
                    due = elapsed * 2;
                } else if (isMemory && elapsed >= due) {
                    System.gc();
                    long after = now() - began;
                    due = after + Math.max(Math.max(50, after / 10), (after - elapsed) * 5);
                    long used = runtime.totalMemory() - runtime.freeMemory();
                    if (used > nextSnapshot) {
                        nextSnapshot = used + runtime.maxMemory() / 4;
                        snapshot();
                    }
                }
            } catch (InterruptedException | OutOfMemoryError passing) {
                continue;
            } catch (IllegalStateException exiting) {
                return;
            } catch (Throwable error) {
                fail(error);
                return;
            }
        }
    }

    /** Writes what is alive while the heap fills: an OutOfMemoryError frees it before the JVM exits. */
    private static void snapshot() {
        try (Recording brief = new Recording()) {
            brief.enable("jdk.OldObjectSample").withStackTrace().with("cutoff", "0 ns");
            brief.start();
            brief.stop();
        }
    }

    private static long now() {
        return System.nanoTime() / 1_000_000;
    }

    private Path file(String suffix) {
        return folder.resolve(pid + "." + suffix);
    }

    private void fail(Throwable error) {
        try {
            Files.writeString(file("failed"), error.toString());
        } catch (Exception gone) {
            // The run has ended, and nobody is left to tell.
        }
    }
}
