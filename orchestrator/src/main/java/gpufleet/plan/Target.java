package gpufleet.plan;

import gpufleet.agent.protocol.Recipe;
import gpufleet.model.FleetConfig;
import gpufleet.model.PlaceName;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A server with one variant of the recipe, which gets one job.
 *
 * @param backends those of the server that the variant has and the request chooses
 */
record Target(FleetConfig.Server server, Recipe recipe, List<Recipe.Backend> backends) {
    String name() {
        return PlaceName.of(server.name(), recipe.variantName());
    }

    @Nullable
    String pool() {
        String pool = server.pool();
        return pool == null ? null : PlaceName.of(pool, recipe.variantName());
    }
}
