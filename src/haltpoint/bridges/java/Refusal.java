package haltpoint;

/** A request that cannot be carried out. Its message goes to the caller as it is. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;

    Refusal(String message) {
        super(message);
    }
}
