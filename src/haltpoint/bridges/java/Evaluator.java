package haltpoint;

import com.sun.jdi.*;

/** Evaluates Java in a frame of a suspended thread. */
final class Evaluator {
    /** Its message is one line for the user. */
    static final class Failure extends Exception {
        private static final long serialVersionUID = 1;

        Failure(String message) {
            super(message);
        }
    }

    private Evaluator() {}

    /** May run code on the thread, which makes its StackFrame objects stale. Events must be read meanwhile. */
    static Value evaluate(String source, ThreadReference thread, int frameIndex) throws Failure {
        try {
            StackFrame frame = thread.frame(frameIndex);
            LocalVariable local = frame.visibleVariableByName(source.strip());
            if (local == null) {
                throw new Failure(source + " is no local variable here.");
            }
            return frame.getValue(local);
        } catch (IncompatibleThreadStateException | AbsentInformationException error) {
            throw new Failure("The frame's variables cannot be read: " + error);
        }
    }
}
