package haltpoint;

/** Ends an evaluation from within a tree visitor or a lambda. Evaluator hands it on as a Failure. */
final class EvaluationError extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The class of what the program's code threw, or null if that is not the cause. */
    final String thrown;

    EvaluationError(String message) {
        this(message, null);
    }

    EvaluationError(String message, String thrown) {
        super(message.replaceAll("\\s*\\R\\s*", " "), null, false, false);
        this.thrown = thrown;
    }
}
