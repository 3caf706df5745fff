package gpufleet.cli.options;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** Chooses among the recipe's variants. */
public final class VariantOption {
    @Option(names = "--variant", split = ",", paramLabel = "NAME", description = "Only these variants of the recipe.")
    public List<String> names = new ArrayList<>();
}
