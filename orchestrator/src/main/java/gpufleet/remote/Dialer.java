package gpufleet.remote;

import gpufleet.model.Address;
import gpufleet.model.Aside;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.slf4j.LoggerFactory;

/** Opens connections, and can begin to before they are asked for, so that handshakes run beside the work of planning. */
public final class Dialer {
    private final Map<Address, Future<Connection>> ahead = new ConcurrentHashMap<>();

    public void dialAhead(List<Address> addresses) {
        // Threads that race to start the logger make it complain.
        LoggerFactory.getLogger(Dialer.class).debug("connecting to {} servers", addresses.size());
        addresses.forEach(address -> ahead.computeIfAbsent(address, key -> Aside.run(() -> Connection.open(address))));
    }

    public Connection open(Address address) throws IOException {
        Future<Connection> begun = ahead.remove(address);
        try {
            Connection connection = begun == null ? null : begun.get();
            // Planning can take long enough for a link to drop.
            return connection != null && connection.isOpen() ? connection : Connection.open(address);
        } catch (ExecutionException | InterruptedException e) {
            throw e.getCause() instanceof IOException problem ? problem : new IOException(e);
        }
    }
}
