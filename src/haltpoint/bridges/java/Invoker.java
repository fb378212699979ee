package haltpoint;

import com.sun.jdi.*;
import com.sun.jdi.request.MethodEntryRequest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.function.Supplier;

/** Runs code and makes objects in the program for one evaluation, and keeps the collector from them meanwhile. */
final class Invoker {
    private static final int ALONE = ObjectReference.INVOKE_SINGLE_THREADED;
    private static final int MOST_RESULTS = 64;
    private static final Set<String> BRIEF = Set.of("java.lang.Thread.currentThread", "java.lang.Thread.interrupted",
        "java.lang.String.intern", "java.lang.String.charAt", "java.lang.String.indexOf", "java.lang.Enum.name");
    private static final Queue<ObjectReference> RESULTS = new ConcurrentLinkedQueue<>();
    private static final Recent<List<Object>, StringReference> LITERALS = new Recent<>(256);
    private static final Map<VirtualMachine, ObjectReference> STOPPERS = new ConcurrentHashMap<>();

    final ThreadReference thread;
    final VirtualMachine vm;
    private final List<ObjectReference> pinned = new ArrayList<>();
    private Boolean canCall;
    private boolean stoppable;
    private boolean wasInterrupted;

    Invoker(ThreadReference thread) {
        this.thread = thread;
        this.vm = thread.virtualMachine();
    }

    /** Calls a method or a constructor. `target` is null where it has none. */
    Value call(ObjectReference target, Method method, List<? extends Value> arguments, boolean virtual) {
        ReferenceType owner = method.declaringType();
        String what = method.isConstructor() ? "new " + Values.simpleName(owner.name())
            : method.name().equals("$run") ? "The expression" : method.name() + "()";
        return loading(owner.classLoader(), () -> pin(invoke(what, isBrief(method) ? null : stopper(), () -> {
            if (method.isConstructor()) {
                return ((ClassType) owner).newInstance(thread, method, arguments, ALONE);
            } else if (!method.isStatic()) {
                return target.invokeMethod(thread, method, arguments, virtual
                    ? ALONE : ALONE | ObjectReference.INVOKE_NONVIRTUAL);
            }
            return owner instanceof ClassType type ? type.invokeMethod(thread, method, arguments, ALONE)
                : ((InterfaceType) owner).invokeMethod(thread, method, arguments, ALONE);
        })));
    }

    /** Calls a method of the JDK, named with the beginning of its signature: `valueOf(I)`. */
    Value callJdk(String className, ObjectReference target, String method, Value... arguments) {
        return call(target, method(jdkClass(className), method), Arrays.asList(arguments), true);
    }

    /** Whether the thread was stopped in such a way that the JVM lets it run code. */
    boolean canCall() {
        if (canCall == null) {
            try {
                callJdk("java.lang.Thread", null, "currentThread()");
                canCall = true;
            } catch (EvaluationError refused) {
                canCall = false;
            }
        }
        return canCall;
    }

    ReferenceType jdkClass(String name) {
        List<ReferenceType> loaded = vm.classesByName(name);
        return loaded.isEmpty() ? load(name, null, true) : loaded.get(0);
    }

    /** Null if the loader has no such class. Arrays are named as in source. */
    ReferenceType load(String name, ClassLoaderReference loader, boolean initialize) {
        try {
            String binary = name.endsWith("[]") ? Signatures.descriptor(name).replace('/', '.') : name;
            Value found = callJdk("java.lang.Class", null, "forName(Ljava/lang/String;Z", string(binary),
                vm.mirrorOf(initialize), loader);
            return ((ClassObjectReference) found).reflectedType();
        } catch (EvaluationError error) {
            // A file system that ignores case finds the wrong class's file, which gives the second.
            if ("java.lang.ClassNotFoundException".equals(error.thrown)
                || !initialize && "java.lang.NoClassDefFoundError".equals(error.thrown)) {
                return null;
            }
            throw error;
        }
    }

    /** JDI tells a class's members only once it is linked, which reflection brings about without initializing it. */
    ReferenceType linked(ReferenceType type) {
        if (!(type instanceof ArrayType) && !type.isPrepared()) {
            callJdk("java.lang.Class", type.classObject(), "getDeclaredFields0(Z)", vm.mirrorOf(true));
        }
        return type;
    }

    void initialize(ReferenceType type) {
        if (!type.isInitialized()) {
            load(type.name(), type.classLoader(), true);
        }
    }

    StringReference string(String text) {
        return fresh(() -> vm.mirrorOf(text));
    }

    /** Made once and kept, as a condition needs its literals at every pass. */
    StringReference literal(String text) {
        List<Object> key = List.of(vm, text);
        StringReference known = LITERALS.get(key);
        if (known == null) {
            known = string(text);
            known.disableCollection();
            LITERALS.put(key, known);
        }
        return known;
    }

    ArrayReference array(String typeName, ClassLoaderReference loader, int length) {
        if (length < 0) {
            throw new EvaluationError("An array's length cannot be " + length + ".");
        }
        ArrayType type = (ArrayType) load(typeName, loader, false);
        return fresh(() -> type.newInstance(length));
    }

    ArrayReference array(String typeName, ClassLoaderReference loader, List<? extends Value> elements) {
        ArrayReference array = array(typeName, loader, elements.size());
        if (!elements.isEmpty()) {
            loading(array.referenceType().classLoader(), () -> {
                array.setValues(elements);
                return null;
            });
        }
        return array;
    }

    /** JDI checks a value against a declared type, which the loader must have seen first. */
    Value loading(ClassLoaderReference loader, Callable<Value> action) {
        for (List<String> tried = new ArrayList<>();;) {
            try {
                return action.call();
            } catch (ClassNotLoadedException absent) {
                ReferenceType type = tried.contains(absent.className())
                    ? null : load(absent.className(), loader, false);
                if (type == null) {
                    throw new EvaluationError("The class " + absent.className() + " cannot be loaded.");
                }
                linked(type);
                tried.add(absent.className());
            } catch (RuntimeException error) {
                throw error;
            } catch (Exception refused) {
                throw new EvaluationError("The JVM refused the value: " + refused.getMessage());
            }
        }
    }

    void releaseAllBut(Value result) {
        if (pinned.remove(result)) {
            RESULTS.add((ObjectReference) result);
        }
        pinned.forEach(Invoker::unpin);
        if (RESULTS.size() > MOST_RESULTS) {
            unpin(RESULTS.poll());
        }
    }

    static void releaseResults() {
        for (ObjectReference result = RESULTS.poll(); result != null; result = RESULTS.poll()) {
            unpin(result);
        }
    }

    private Value invoke(String what, ObjectReference stopper, Callable<Value> call) throws Exception {
        try {
            return new Invocation(thread, call).await(what, stopper);
        } catch (ExecutionException failed) {
            if (failed.getCause() instanceof InvocationException thrown) {
                throw new EvaluationError(what + " threw " + Values.text(thrown.exception(), 400),
                    thrown.exception().type().name());
            } else if (failed.getCause() instanceof IncompatibleThreadStateException) {
                throw new EvaluationError("The JVM runs code only in a thread that a breakpoint, a step or an"
                    + " exception stopped. Step first, or read fields instead.");
            }
            throw (Exception) failed.getCause();
        } catch (EvaluationError givenUp) {
            if (givenUp.thrown != null) {
                restoreInterruptFlag();
            }
            throw givenUp;
        }
    }

    /** Stopping a thread also interrupts it, and the aborted call may have used up an earlier interrupt. */
    private void restoreInterruptFlag() throws Exception {
        withEvent(wasInterrupted ? "interrupt()" : "interrupted()");
    }

    /** What is thrown in a call that takes too long. By then, no thread is free to make it. */
    private ObjectReference stopper() throws Exception {
        if (!stoppable) {
            makeStoppable();
        }
        if (!STOPPERS.containsKey(vm)) {
            ClassType error = (ClassType) vm.classesByName("java.lang.Error").get(0);
            List<Value> message = List.of(string("aborted by the debugger"));
            ObjectReference made = (ObjectReference) invoke("new Error", null,
                () -> error.newInstance(thread, method(error, "<init>(Ljava/lang/String;)"), message, ALONE));
            made.disableCollection();
            STOPPERS.put(vm, made);
        }
        return STOPPERS.get(vm);
    }

    /**
     * To the JVM's agent, a stopped thread is still handling its event: it calls the thread running, and puts off
     * a request to stop it. Any event within a call ends that, so this causes one that is reported to no one.
     */
    private void makeStoppable() throws Exception {
        stoppable = true;
        wasInterrupted = ((BooleanValue) withEvent("isInterrupted()")).value();
    }

    /**
     * Calls a method of `Thread` on this thread, with an event at its entry. Whenever the thread waits in the JVM's
     * agent, that takes its interrupt flag away. It puts it back only at the end of an event.
     */
    private Value withEvent(String name) throws Exception {
        ClassType threads = (ClassType) vm.classesByName("java.lang.Thread").get(0);
        Method own = method(threads, name);
        MethodEntryRequest request = vm.eventRequestManager().createMethodEntryRequest();
        request.addThreadFilter(thread);
        request.addClassFilter("no.such.Class");
        request.enable();
        try {
            return invoke(name, null, () -> own.isStatic() ? threads.invokeMethod(thread, own, List.of(), ALONE)
                : thread.invokeMethod(thread, own, List.of(), thread.type().name().startsWith("java.lang.")
                    ? ALONE : ALONE | ObjectReference.INVOKE_NONVIRTUAL));
        } finally {
            vm.eventRequestManager().deleteEventRequest(request);
        }
    }

    /** Whether a method is sure to end at once. Conditions call these often. */
    private static boolean isBrief(Method method) {
        String owner = method.declaringType().name();
        return Conversions.primitiveOf(owner) != null || owner.equals("java.lang.Math")
            || BRIEF.contains(owner + "." + method.name());
    }

    private static Method method(ReferenceType type, String wanted) {
        String name = wanted.substring(0, wanted.indexOf('('));
        return type.methods().stream()
            .filter(each -> each.name().equals(name) && (name + each.signature()).startsWith(wanted)).findFirst()
            .orElseThrow(() -> new EvaluationError("This JVM has no " + type.name() + "." + name + "."));
    }

    /** A running thread may cause a collection before a new object is pinned. */
    private <T extends ObjectReference> T fresh(Supplier<T> make) {
        for (int tries = 1;; tries++) {
            try {
                return pin(make.get());
            } catch (ObjectCollectedException gone) {
                if (tries == 5) {
                    throw gone;
                }
            }
        }
    }

    private <T extends Value> T pin(T value) {
        if (value instanceof ObjectReference object) {
            object.disableCollection();
            pinned.add(object);
        }
        return value;
    }

    private static void unpin(ObjectReference object) {
        try {
            if (object != null) {
                object.enableCollection();
            }
        } catch (VMDisconnectedException ended) {
            return; // Its objects went with it.
        }
    }
}
