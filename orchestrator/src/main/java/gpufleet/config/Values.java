package gpufleet.config;

import gpufleet.model.Address;
import gpufleet.model.Home;
import gpufleet.model.Retention;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** The values of remoteTesting.conf that are more than text. One that is wrong is noted, and read as something harmless. */
final class Values {
    private final Path folder;
    private final Problems problems;

    Values(Path folder, Problems problems) {
        this.folder = folder;
        this.problems = problems;
    }

    String sshConfig(Setting setting) {
        return setting.text().equals("none") ? "none" : file(setting);
    }

    String javaArchive(Setting setting) {
        if (!setting.text().matches(".*\\.(tar(\\.(gz|xz|bz2))?|tgz)")) {
            problems.error(setting.place(), "JAVA_ARCHIVE must be a tar archive, such as a .tar.gz");
        }
        return file(setting);
    }

    List<String> gpus(Setting setting) {
        List<String> ids = setting.text().equalsIgnoreCase("all") ? List.of() : setting.words();
        ids.stream()
                .filter(id -> !id.matches("\\d+|GPU-[\\p{XDigit}-]+|MIG-[\\w/-]+"))
                .forEach(id -> problems.error(setting.place(), "GPUS takes cards' indexes or UUIDs, not '" + id + "'"));
        return ids;
    }

    int count(Setting setting, int most) {
        if (setting.text().matches("0*[1-9]\\d{0,3}") && Integer.parseInt(setting.text()) <= most) {
            return Integer.parseInt(setting.text());
        }
        wrong(setting, "must be a whole number from 1 to " + most);
        return 0;
    }

    String leaseFolder(Setting setting) {
        if (!setting.text().startsWith("/")) {
            problems.error(setting.place(), "LEASE_DIR must be an absolute path, the same for all who use the server");
        }
        return setting.text();
    }

    long millis(Setting setting) {
        return Durations.parse(setting.text())
                .orElseGet(() -> {
                    wrong(setting, "takes " + Durations.FORMS);
                    return Duration.ZERO;
                })
                .toMillis();
    }

    Address.Client client(Setting setting) {
        return switch (setting.text().toLowerCase(Locale.ROOT)) {
            case "system", "ssh", "openssh" -> Address.Client.SYSTEM;
            case "builtin", "built-in", "jsch" -> Address.Client.BUILTIN;
            case "auto" -> Address.Client.AUTO;
            default -> {
                wrong(setting, "must be auto, builtin or system");
                yield Address.Client.AUTO;
            }
        };
    }

    Retention retention(Setting setting) {
        return Retention.parse(setting.text()).orElseGet(() -> {
            wrong(setting, "takes " + Retention.FORMS);
            return Retention.USUAL;
        });
    }

    private String file(Setting setting) {
        Path file = Home.resolve(folder, setting.text());
        if (!Files.exists(file)) {
            problems.error(setting.place(), setting.key() + " names " + file + ", which does not exist");
        }
        return file.toString();
    }

    private void wrong(Setting setting, String rule) {
        problems.error(setting.place(), setting.key() + " " + rule + ", not '" + setting.text() + "'");
    }
}
