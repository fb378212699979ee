package haltpoint;

import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import java.util.concurrent.Callable;

/** Evaluates expressions, and knows which thread is running code for one, so that nothing stops it there. */
final class Calls {
    private volatile ThreadReference calling;

    Value evaluate(String source, ThreadReference thread, int frameIndex) throws Evaluator.Failure {
        calling = thread;
        try {
            return Evaluator.evaluate(source, thread, frameIndex);
        } finally {
            calling = null;
        }
    }

    /** Does other work that invokes methods on a thread. */
    <T> T on(ThreadReference thread, Callable<T> work) throws Exception {
        calling = thread;
        try {
            return work.call();
        } finally {
            calling = null;
        }
    }

    boolean isCalling(ThreadReference thread) {
        return thread.equals(calling);
    }
}
