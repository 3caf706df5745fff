package gpufleet.agent.job;

import gpufleet.agent.host.Host;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.util.Bash;

/**
 * The lines of bash that come before each of a recipe's commands. SETUP always runs on the server, and the recipe's own set-up
 * where the command does.
 */
record Setup(String onServer, String inImage) {
    private static final String OR_EXIT = " || exit";

    static Setup of(Job job) {
        StringBuilder recipe = new StringBuilder(Bash.prelude(job.recipe().setup(), OR_EXIT));
        Recipe.Variant variant = job.recipe().variant();
        if (variant != null) {
            // They are in the environment from the start, but a variant has the last word.
            recipe.append(variant.exports()).append(Bash.prelude(variant.setup(), OR_EXIT));
        }
        String server = Bash.prelude(job.machine().setup(), OR_EXIT);
        return job.recipe().image() == null
                ? new Setup(withGrant(server + recipe), "")
                : new Setup(withGrant(server), recipe.toString());
    }

    /** No set-up can widen what Slurm has granted. */
    private static String withGrant(String lines) {
        return lines.isEmpty() || Host.GRANT == null ? lines : lines + "export " + Bash.quote(Host.GRANT) + "\n";
    }
}
