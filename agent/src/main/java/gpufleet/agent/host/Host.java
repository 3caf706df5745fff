package gpufleet.agent.host;

/** This machine, as its job's launcher named it. */
public final class Host {
    /** The JDK would ask the name service, which can take seconds. */
    public static final String NAME = System.getProperty("gpufleet.host", "");

    private Host() {}
}
