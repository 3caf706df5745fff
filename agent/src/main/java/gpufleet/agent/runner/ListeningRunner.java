package gpufleet.agent.runner;

import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.util.List;

/** A runner whose framework lists its tests through a listener of ours, into an {@link EventFile}. */
abstract class ListeningRunner implements Runner {
    private EventFile listed = EventFile.none();

    @Override
    public final List<Unit> units(Listing listing) throws IOException {
        listed = EventFile.read(listing.scratch());
        return listed.units(listing.exit());
    }

    @Override
    public final Traits traits(String name) {
        return listed.traits(name);
    }

    final boolean lists(String unit) {
        return listed.lists(unit);
    }
}
