package haltpoint;

import com.sun.jdi.AbsentInformationException;
import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Describes stacks, and numbers their frames until the program moves. */
final class Frames {
    /** A frame by its position, since every call in an expression makes JDI's own frames stale. */
    record Frame(ThreadReference thread, int index) {
        StackFrame read() throws IncompatibleThreadStateException {
            return thread.frame(index);
        }
    }

    private final Sources sources;
    private final Handles<Frame> handles = new Handles<>("frame");

    Frames(Sources sources) {
        this.sources = sources;
    }

    Frame get(int id) {
        return handles.get(id);
    }

    void forget() {
        handles.clear();
    }

    /** A page of a stack, without the frames of the classes that the JVM makes for lambdas. */
    Body list(ThreadReference thread, Body arguments) throws IncompatibleThreadStateException {
        int count = thread.frameCount();
        int start = arguments.integer("startFrame");
        long end = arguments.integer("levels") > 0 ? (long) start + arguments.integer("levels") : count;
        List<Body> listed = new ArrayList<>();
        int index = 0;
        int shown = 0;
        while (index < count && shown < end) {
            for (StackFrame frame : thread.frames(index, (int) Math.min(count - index, end - shown))) {
                Location place = frame.location();
                if (!Jdk.isGenerated(place.declaringType()) && shown++ >= start) {
                    listed.add(describe(place).with("id", handles.add(new Frame(thread, index)))
                            .with("canRestart", index < count - 1));
                }
                index++;
            }
        }
        for (StackFrame frame : thread.frames(index, count - index)) {
            shown += Jdk.isGenerated(frame.location().declaringType()) ? 0 : 1;
        }
        return Body.of("stackFrames", listed).with("totalFrames", shown);
    }

    private Body describe(Location place) {
        Path path = null;
        Body source = null;
        try {
            path = sources.of(place);
            source = Body.of("name", place.sourceName()).with("path", path == null ? null : path.toString());
        } catch (AbsentInformationException absent) {
            // It was compiled with -g:none.
        }
        return Body.of("name", place.declaringType().name() + "." + place.method().name())
                .with("source", source)
                .with("line", Math.max(0, place.lineNumber()))
                .with("column", 0)
                .with("presentationHint", path == null || place.lineNumber() < 0 ? "subtle" : null);
    }
}
