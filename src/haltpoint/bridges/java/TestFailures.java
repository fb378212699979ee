package haltpoint;

import com.sun.jdi.IncompatibleThreadStateException;
import com.sun.jdi.Location;
import com.sun.jdi.StackFrame;
import com.sun.jdi.event.ExceptionEvent;
import java.util.List;
import java.util.regex.Pattern;

/** The exceptions that fail a test. JUnit catches them, but to its user they are uncaught. */
final class TestFailures {
    /** The classes that call a test or its set-up, in JUnit 5, 4 and 3. Maven's exec:java treats main alike. */
    static final List<String> CALLERS = List.of(
            "org.junit.jupiter.engine.execution.MethodInvocation",
            "org.junit.runners.model.FrameworkMethod",
            "junit.framework.TestCase",
            "org.codehaus.mojo.exec.ExecJavaMojo",
            "org.codehaus.mojo.exec.ExecJavaMojo$1");

    private static final Pattern MACHINERY = Pattern.compile(
            "((jdk\\.internal|sun|java\\.lang)\\.(reflect|invoke)|(org\\.)?junit|org\\.codehaus\\.mojo\\.exec)\\..*");
    private static final Pattern SKIPPING = Pattern.compile(".*(TestAborted|AssumptionViolated)Exception");
    private static final Pattern EXPECTING = Pattern.compile("org\\.junit\\..*\\.Expect(ed)?Exception.*");

    private TestFailures() {}

    /** Whether the exception will leave a test's own method. What `assertThrows` catches does not. */
    static boolean includes(ExceptionEvent event) throws IncompatibleThreadStateException {
        Location catcher = event.catchLocation();
        String thrown = event.exception().referenceType().name();
        if ((catcher != null && !MACHINERY.matcher(typeOf(catcher)).matches()) || SKIPPING.matcher(thrown).matches()) {
            return false;
        }
        List<Location> stack = event.thread().frames().stream().map(StackFrame::location).toList();
        int test = testIn(stack);
        if (test < 0 || (catcher == null && isLoading(stack.subList(0, test)))) {
            return false;
        }
        boolean isCaught = catcher != null
                && stack.subList(0, test).stream().anyMatch(each -> each.method().equals(catcher.method()));
        boolean isExpected = !thrown.matches(".*(Assertion|Comparison).*")
                && stack.stream().anyMatch(each -> EXPECTING.matcher(typeOf(each)).matches());
        return !isCaught && !isExpected;
    }

    /** The index of the frame that JUnit has called, or -1. */
    private static int testIn(List<Location> stack) {
        int test = -1;
        for (int index = 0; index < stack.size(); index++) {
            String type = typeOf(stack.get(index));
            if (CALLERS.contains(type) && test >= 0) {
                return test;
            }
            test = MACHINERY.matcher(type).matches() || Jdk.owns(stack.get(index)) ? test : index;
        }
        return -1;
    }

    /** Whether native code or the JVM's class loading may yet catch it, unknown to JDI. */
    private static boolean isLoading(List<Location> inner) {
        return inner.stream().skip(1).anyMatch(each -> each.method().isNative())
                || inner.stream().anyMatch(each -> each.method().name().equals("loadClass"));
    }

    private static String typeOf(Location location) {
        return location.declaringType().name();
    }
}
