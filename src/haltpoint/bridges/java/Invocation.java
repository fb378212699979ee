package haltpoint;

import com.sun.jdi.*;
import java.util.Set;
import java.util.concurrent.*;

/** One call into the program, made from a thread of ours so that it can be given up. */
final class Invocation {
    private static final long POLL_MILLIS = 250;
    private static final int BLOCKED_SECONDS = 2;
    private static final int RUNNING_SECONDS = 6;
    private static final Set<ThreadReference> UNDER_WAY = ConcurrentHashMap.newKeySet();
    private static final ExecutorService CALLERS = Executors.newCachedThreadPool(work -> {
        Thread caller = new Thread(work, "invocation");
        caller.setDaemon(true);
        return caller;
    });

    private final ThreadReference thread;
    private final CompletableFuture<Value> outcome = new CompletableFuture<>();

    /** Starts the call. */
    Invocation(ThreadReference thread, Callable<Value> call) {
        this.thread = thread;
        UNDER_WAY.add(thread);
        CALLERS.execute(() -> {
            try {
                Value result = call.call();
                UNDER_WAY.remove(thread);
                outcome.complete(result);
            } catch (Exception error) {
                UNDER_WAY.remove(thread);
                outcome.completeExceptionally(error);
            }
        });
    }

    static boolean isUnderWay(ThreadReference thread) {
        return UNDER_WAY.contains(thread);
    }

    /** The call's result. If it takes too long, `stopper` is thrown in it, unless that is null. */
    Value await(String what, ObjectReference stopper) throws ExecutionException {
        int blockedPolls = 0;
        for (int polls = 1; !endsWithin(POLL_MILLIS); polls++) {
            blockedPolls = thread.status() == ThreadReference.THREAD_STATUS_RUNNING ? 0 : blockedPolls + 1;
            if (blockedPolls * POLL_MILLIS >= BLOCKED_SECONDS * 1000) {
                throw giveUp(what + " was blocked for " + BLOCKED_SECONDS + " s", stopper);
            }
            if (polls * POLL_MILLIS >= RUNNING_SECONDS * 1000) {
                throw giveUp(what + " ran for " + RUNNING_SECONDS + " s", stopper);
            }
        }
        try {
            return outcome.join();
        } catch (CompletionException failed) {
            throw new ExecutionException(failed.getCause());
        }
    }

    private EvaluationError giveUp(String cause, ObjectReference stopper) {
        // Nothing gets a thread out of the queue for a monitor.
        boolean atMonitor = thread.status() == ThreadReference.THREAD_STATUS_MONITOR;
        if (!atMonitor && stopper != null && stop(stopper)) {
            return new EvaluationError(cause + ", and was aborted. Other threads stay stopped during a call.",
                stopper.type().name());
        }
        resumeWhenItEnds();
        return new EvaluationError(cause + (atMonitor ? " on a monitor that another thread holds" : "")
            + ", and cannot be aborted" + (atMonitor || stopper == null ? "" : ", though it is now interrupted")
            + ". This thread cannot be read until the call ends: continue to let it.");
    }

    private boolean stop(ObjectReference stopper) {
        try {
            thread.stop(stopper);
        } catch (InvalidTypeException | UnsupportedOperationException | IllegalThreadStateException
            | InternalException | InvalidStackFrameException virtualThread) {
            thread.interrupt();
        }
        return endsWithin(2000);
    }

    /** The JVM suspends a thread again at the end of a call, even if the program has been resumed since. */
    private void resumeWhenItEnds() {
        thread.virtualMachine().allThreads().stream()
            .filter(other -> !other.equals(thread) && other.name().equals("Reference Handler")).findFirst()
            .ifPresent(witness -> outcome.whenCompleteAsync((result, error) -> {
                if (thread.suspendCount() > witness.suspendCount()) {
                    thread.resume();
                }
            }, CALLERS));
    }

    private boolean endsWithin(long millis) {
        try {
            outcome.get(millis, TimeUnit.MILLISECONDS);
        } catch (ExecutionException reportedByAwait) {
            return true;
        } catch (TimeoutException | InterruptedException notYet) {
            return false;
        }
        return true;
    }
}
