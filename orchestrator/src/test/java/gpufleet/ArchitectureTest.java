package gpufleet;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("gpufleet");

    @Test
    void theAgentsPackagesImportOnlyThoseToTheirLeft() {
        checkOrder("gpufleet.agent.", "protocol", "runner gpu host", "work");
    }

    @Test
    void theControllersPackagesImportOnlyThoseToTheirLeft() {
        checkOrder(
                "gpufleet.",
                "model",
                "config source plan store remote report",
                "run history nightly",
                "inquiry",
                "cli");
    }

    @Test
    void theControllerKnowsOnlyTheAgentsProtocol() {
        noClasses()
                .that()
                .resideOutsideOfPackage("gpufleet.agent..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("..agent.runner", "..agent.gpu", "..agent.host", "..agent.work")
                .check(CLASSES);
    }

    @Test
    void runnersAndProbesStartNoProcess() {
        noClasses()
                .that()
                .resideInAnyPackage("..agent.runner", "..agent.gpu")
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(ProcessBuilder.class, Process.class, Runtime.class)
                .check(CLASSES);
    }

    @Test
    void everyPackageIsNullMarked() {
        assertThat(CLASSES).isNotEmpty().allMatch(type -> type.getPackage().isAnnotatedWith(NullMarked.class));
    }

    private static void checkOrder(String prefix, String... layers) {
        for (int layer = 0; layer < layers.length; layer++) {
            List<String> notToTheLeft = List.of(String.join(" ", List.of(layers).subList(layer, layers.length))
                    .split(" "));
            for (String name : layers[layer].split(" ")) {
                String[] forbidden = notToTheLeft.stream()
                        .filter(other -> !other.equals(name))
                        .map(other -> prefix + other)
                        .toArray(String[]::new);
                if (forbidden.length > 0) {
                    noClasses()
                            .that()
                            .resideInAPackage(prefix + name)
                            .should()
                            .dependOnClassesThat()
                            .resideInAnyPackage(forbidden)
                            .check(CLASSES);
                }
            }
        }
    }
}
