package haltpoint;

import com.sun.jdi.*;
import java.util.function.Function;

/**
 * Evaluates Java in a frame of a suspended thread. Most expressions are interpreted; one with a lambda,
 * a method reference, a switch or a class body is compiled, and run in the program.
 *
 * <p>Evaluating may run code on the thread, which makes its StackFrame objects stale. Meanwhile, events must be
 * read, and those of a thread that `isInvoking` resumed.
 */
final class Evaluator {
    /** Its message is one line for the user. */
    static final class Failure extends Exception {
        private static final long serialVersionUID = 1;

        Failure(String message) {
            super(message);
        }
    }

    private Evaluator() {}

    static Value evaluate(String source, ThreadReference thread, int frameIndex) throws Failure {
        return inFrame(thread, frameIndex, names -> operand(source, names).value());
    }

    /** The value as an assignment to that type would convert it: widened, boxed or unboxed. */
    static Value evaluateAs(String typeName, String source, ThreadReference thread, int frameIndex) throws Failure {
        return inFrame(thread, frameIndex, names -> names.conversions().assigned(operand(source, names), typeName));
    }

    static boolean isInvoking(ThreadReference thread) {
        return Invocation.isUnderWay(thread);
    }

    /** Lets the collector have the results of past evaluations. For when the program resumes. */
    static void release() {
        Invoker.releaseResults();
    }

    private static Operand operand(String source, FrameNames names) {
        Expression expression = Expression.parse(source);
        return expression.needsCompiler() ? Snippet.run(expression, names)
            : new Interpreter(names).run(expression.tree());
    }

    private static Value inFrame(ThreadReference thread, int frameIndex, Function<FrameNames, Value> work)
        throws Failure {
        Invoker invoker = new Invoker(thread);
        Value result = null;
        try {
            result = work.apply(new FrameNames(invoker, frameIndex));
            return result;
        } catch (EvaluationError error) {
            throw new Failure(error.getMessage());
        } catch (ObjectCollectedException gone) {
            throw new Failure("An object was collected during the evaluation. Evaluate it again.");
        } catch (StackOverflowError deep) {
            throw new Failure("The expression is nested too deeply. Evaluate it in parts.");
        } finally {
            invoker.releaseAllBut(result);
        }
    }
}
