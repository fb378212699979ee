package haltpoint.profile;

import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedThread;

/**
 * Computing comes from execution samples, scaled to their thread's CPU time, since the sampler misses many.
 * Waiting comes from thread dumps: the recorder's wait events lack the short waits and the unfinished ones.
 */
final class Times {
    private static final double PERIOD = 0.01;
    private static final Pattern HEAD = Pattern.compile("\"(.*)\" #(\\d+) .*?cpu=([\\d.,]+)ms");
    private static final Pattern BLOCKS = Pattern.compile(
        "(sun\\.nio\\.ch\\.(?!File|UnixFile)|java\\.net\\.|java\\.lang\\.Process)[^:]*"
            + "\\.(?i:read|write|receive|accept|connect|poll|wait|epollWait|kevent|lookup|getHost)\\w*");
    private static final Pattern MAY_BLOCK = Pattern.compile(".*\\.(?i:p?read|p?write|force|sync|lock)\\w*");

    private static final class Strand {
        String name = "";
        double firstCpu = -1, cpu;
        final Map<String, double[]> computing = new HashMap<>(), waiting = new HashMap<>();
    }

    private final Map<Long, Strand> threads = new HashMap<>();
    private final Map<String, String> stacks = new HashMap<>();
    private double lastDump;
    private boolean hasVirtual;

    private Strand thread(long id, String name) {
        Strand found = threads.computeIfAbsent(id, key -> new Strand());
        found.name = name == null ? "" : name;
        return found;
    }

    private static void add(Map<String, double[]> sums, String stack, double seconds) {
        double[] sum = sums.computeIfAbsent(stack, key -> new double[2]);
        sum[0] += seconds;
        sum[1]++;
    }

    void sample(RecordedEvent event) {
        RecordedThread sampled = event.getThread("sampledThread");
        if (sampled == null) return;
        boolean isVirtual = sampled.hasField("virtual") && sampled.getBoolean("virtual");
        hasVirtual |= isVirtual;
        Strand thread = isVirtual ? thread(-1, "virtual threads") : thread(sampled.getJavaThreadId(), sampled.getJavaName());
        add(thread.computing, Reader.stack(event.getStackTrace()), PERIOD);
    }

    void dump(String text, double at) {
        double passed = lastDump == 0 ? 0 : Math.max(0, at - lastDump);
        lastDump = Math.max(lastDump, at);
        if (text == null) return;
        int end = text.indexOf("JNI global ref");  // A deadlock's threads are listed again after this.
        hasVirtual |= text.contains("\"VirtualThread-un");
        for (int from = text.indexOf("\n\""), to; from >= 0 && (end < 0 || from < end); from = to) {
            to = text.indexOf("\n\"", from + 1);
            String entry = text.substring(from + 1, to < 0 ? text.length() : to);
            int top = entry.indexOf("\tat ");
            if (top < 0 || entry.startsWith("\"JFR ") || entry.contains("Carrying virtual thread")) continue;
            Matcher head = HEAD.matcher(entry);
            if (!head.lookingAt()) continue;
            Strand thread = thread(Long.parseLong(head.group(2)), head.group(1));
            double cpu = Double.parseDouble(head.group(3).replace(',', '.')) / 1000, used = cpu - thread.cpu;
            thread.cpu = cpu;
            // What came before the recording, or starts it, is not the program's.
            if (entry.contains("haltpoint.profile.")) thread.firstCpu = cpu;
            else if (thread.firstCpu < 0) thread.firstCpu = passed > 0 ? 0 : cpu;
            if (passed == 0) continue;
            int open = entry.indexOf('(', top);
            String call = entry.substring(top + 4, open);
            boolean isNative = entry.startsWith("Native Method)", entry.indexOf(')', open) - 13);
            if (!entry.contains("State: RUNNABLE") || entry.contains("waiting on the Class initialization")
                    || isNative && (BLOCKS.matcher(call).matches() || used < passed / 10 && MAY_BLOCK.matcher(call).matches())) {
                add(thread.waiting, stack(entry, top), passed);
            } else if (isNative && used > 0 && !call.startsWith("java.lang.")) {
                add(thread.computing, stack(entry, top), Math.min(passed, used));  // The sampler sees only Java code.
            }
        }
    }

    private String stack(String entry, int top) {
        if (stacks.size() > 2000) stacks.clear();
        return stacks.computeIfAbsent(entry.substring(top), Times::parse);
    }

    private static String parse(String entry) {
        StringBuilder text = new StringBuilder();
        for (String line : entry.split("\n")) {
            int open = line.indexOf('('), colon = line.lastIndexOf(':');
            if (!line.startsWith("\tat ") || open < 0 || line.lastIndexOf('/', open) >= 0) continue;
            text.append(line, 4, open).append(':');
            text.append(colon > open ? line.substring(colon + 1, line.lastIndexOf(')')) : "0").append(';');
        }
        return text.toString();
    }

    void write() {
        if (hasVirtual) Reader.row("virtual");
        for (Strand thread : threads.values()) {
            if (thread.name.startsWith("JFR ")) continue;
            double sampled = 0, cpu = thread.cpu - thread.firstCpu;
            for (double[] sum : thread.computing.values()) sampled += sum[0];
            // A thread that lived for only a few dumps used more than they saw.
            double scale = thread.firstCpu >= 0 && sampled >= 5 * PERIOD && cpu >= 5 * PERIOD ? cpu / sampled : 1;
            thread.computing.forEach((stack, sum) -> Reader.row("time", thread.name, 0, sum[0] * scale, (long) sum[1], stack));
            thread.waiting.forEach((stack, sum) -> Reader.row("time", thread.name, 1, sum[0], (long) sum[1], stack));
        }
    }
}
