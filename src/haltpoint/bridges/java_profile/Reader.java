package haltpoint.profile;

import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Instant;
import java.util.IdentityHashMap;
import java.util.Map;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordingFile;

/** Sums a recording up as rows with tabs. A stack is `CLASS.METHOD:LINE;…`, with the innermost frame first. */
public final class Reader {
    private static final Map<RecordedStackTrace, String> STACKS = new IdentityHashMap<>();
    private static PrintWriter out;

    public static void main(String[] args) throws Exception {
        Times times = new Times();
        Heap heap = new Heap();
        double first = Double.MAX_VALUE, last = 0, deadline = Double.parseDouble(args[2]);
        try (RecordingFile file = new RecordingFile(Path.of(args[0]));
                PrintWriter writer = new PrintWriter(args[1], StandardCharsets.UTF_8)) {
            out = writer;
            for (long count = 1; file.hasMoreEvents(); count++) {
                RecordedEvent event = file.readEvent();
                double at = seconds(event.getStartTime());
                first = Math.min(first, at);
                last = Math.max(last, at);
                switch (event.getEventType().getName()) {
                    case "jdk.ExecutionSample": times.sample(event); break;
                    case "jdk.ThreadDump": times.dump(event.getString("result"), at); break;
                    default: heap.add(event, at);
                }
                if (count % 2048 == 0 && seconds(Instant.now()) > deadline) {
                    row("cut");
                    break;
                }
            }
            row("span", Math.min(first, last), last);
            times.write();
            heap.write();
        }
    }

    static double seconds(Instant time) {
        return time.getEpochSecond() + time.getNano() / 1e9;
    }

    static void row(Object... cells) {
        for (Object cell : cells) out.append(String.valueOf(cell).replace('\t', ' ').replace('\n', ' ')).append('\t');
        out.append('\n');
    }

    static String stack(RecordedStackTrace trace) {
        if (trace == null) return "";
        if (STACKS.size() > 50_000) STACKS.clear();
        String known = STACKS.get(trace);
        if (known != null) return known;
        StringBuilder text = new StringBuilder();
        for (RecordedFrame frame : trace.getFrames()) {
            var method = frame.getMethod();
            if (method == null || method.getType() == null || method.isHidden()) continue;
            text.append(method.getType().getName()).append('.').append(method.getName());
            text.append(':').append(Math.max(0, frame.getLineNumber())).append(';');
        }
        STACKS.put(trace, text.toString());
        return STACKS.get(trace);
    }
}
