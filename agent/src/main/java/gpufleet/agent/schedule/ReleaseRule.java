package gpufleet.agent.schedule;

/**
 * How much of a queue to give to an idle member of the pool, so that both end together.
 *
 * @param pace the time that the idle member needs for a test, over ours
 */
public record ReleaseRule(int ownSlots, int otherSlots, double pace) {
    /**
     * Returns how many items from the queue's end would be done no later there than here.
     *
     * @param waiting the length of each, in the queue's order
     * @param running the whole length of what has started, of which half is taken to be left
     */
    public int count(double[] waiting, double running) {
        double kept = 0;
        for (double item : waiting) {
            kept += item;
        }
        double given = 0;
        for (int count = 0; count < waiting.length; count++) {
            double item = waiting[waiting.length - 1 - count];
            double endsHere = running / 2 / ownSlots + Math.max(kept / ownSlots, item);
            if (pace * Math.max((given + item) / otherSlots, item) > endsHere) {
                return count;
            }
            given += item;
            kept -= item;
        }
        return waiting.length;
    }
}
