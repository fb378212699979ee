package haltpoint;

/** Runs an expression that is beyond the interpreter. */
final class Snippet {
    private Snippet() {}

    static Operand run(Expression expression, FrameNames names) {
        throw new EvaluationError("Lambdas, method references, switches and class bodies cannot be evaluated.");
    }
}
