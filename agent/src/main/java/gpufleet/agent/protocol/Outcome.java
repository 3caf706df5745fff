package gpufleet.agent.protocol;

/** What became of one test. */
@StoredNames("passed flaky failed crashed timeout skipped unsupported xfail not_run")
public enum Outcome {
    PASSED,
    FLAKY,
    FAILED,
    CRASHED,
    TIMEOUT,
    SKIPPED,
    UNSUPPORTED,
    XFAIL,
    NOT_RUN;

    /** Whether it makes the run red. */
    public boolean failure() {
        return this == FAILED || this == CRASHED || this == TIMEOUT;
    }

    /** Whether it shows that the code works. */
    public boolean pass() {
        return this == PASSED || this == FLAKY;
    }

    /** Whether the test's code was run at all. */
    public boolean ran() {
        return pass() || failure() || this == XFAIL;
    }

    /** Whether a green run can hold it. */
    public boolean harmless() {
        return !failure() && this != NOT_RUN;
    }

    /** Whether someone will want to see the test's output. */
    public boolean trouble() {
        return !harmless() || this == FLAKY;
    }

    /** Of two reports of one test, the worse stands. */
    public boolean worseThan(Outcome other) {
        return gravity() > other.gravity();
    }

    private int gravity() {
        return failure() ? 4 : this == NOT_RUN ? 3 : this == FLAKY ? 2 : this == PASSED ? 0 : 1;
    }

    @Override
    public String toString() {
        return Words.of(this);
    }
}
