package gpufleet.config;

import gpufleet.model.RetentionPolicy;
import gpufleet.model.ServerAddress;
import gpufleet.util.HomeDirectory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** The values of remoteTesting.conf that are more than text. One that is wrong is noted, and read as something harmless. */
record ConfValueParser(Path folder, ConfigErrors errors) {

    String sshConfig(ConfEntry setting) {
        return setting.text().equals("none") ? "none" : file(setting);
    }

    String javaArchive(ConfEntry setting) {
        if (!setting.text().matches(".*\\.(tar(\\.(gz|xz|bz2))?|tgz)")) {
            errors.error(setting.place(), "JAVA_ARCHIVE must be a tar archive, such as a .tar.gz");
        }
        return file(setting);
    }

    List<String> gpus(ConfEntry setting) {
        List<String> ids = setting.text().equalsIgnoreCase("all") ? List.of() : setting.words();
        ids.stream()
                .filter(id -> !id.matches("\\d+|GPU-[\\p{XDigit}-]+|MIG-[\\w/-]+"))
                .forEach(id -> errors.error(setting.place(), "GPUS takes GPUs' indexes or UUIDs, not '" + id + "'"));
        return ids;
    }

    int count(ConfEntry setting, int max) {
        if (setting.text().matches("0*[1-9]\\d{0,3}") && Integer.parseInt(setting.text()) <= max) {
            return Integer.parseInt(setting.text());
        }
        reject(setting, "must be a whole number from 1 to " + max);
        return 0;
    }

    String leaseFolder(ConfEntry setting) {
        if (!setting.text().startsWith("/")) {
            errors.error(setting.place(), "LEASE_DIR must be an absolute path, the same for all who use the server");
        }
        return setting.text();
    }

    List<String> mounts(ConfEntry setting) {
        setting.words().stream()
                .filter(folder -> !folder.matches("/.*|~(/.*)?"))
                .forEach(folder -> errors.error(
                        setting.place(), "MOUNTS takes paths that start with / or ~/, not '" + folder + "'"));
        return setting.words();
    }

    long millis(ConfEntry setting) {
        return Durations.parse(setting.text())
                .orElseGet(() -> {
                    reject(setting, "takes " + Durations.FORMS);
                    return Duration.ZERO;
                })
                .toMillis();
    }

    ServerAddress.Client client(ConfEntry setting) {
        return switch (setting.text().toLowerCase(Locale.ROOT)) {
            case "system", "ssh", "openssh" -> ServerAddress.Client.SYSTEM;
            case "builtin", "built-in", "jsch" -> ServerAddress.Client.BUILTIN;
            case "auto" -> ServerAddress.Client.AUTO;
            default -> {
                reject(setting, "must be auto, builtin or system");
                yield ServerAddress.Client.AUTO;
            }
        };
    }

    RetentionPolicy retention(ConfEntry setting) {
        return RetentionPolicy.parse(setting.text()).orElseGet(() -> {
            reject(setting, "takes " + RetentionPolicy.FORMS);
            return RetentionPolicy.DEFAULT;
        });
    }

    private String file(ConfEntry setting) {
        Path file = HomeDirectory.resolve(folder, setting.text());
        if (!Files.exists(file)) {
            errors.error(setting.place(), setting.key() + " names " + file + ", which does not exist");
        }
        return file.toString();
    }

    private void reject(ConfEntry setting, String rule) {
        errors.error(setting.place(), setting.key() + " " + rule + ", not '" + setting.text() + "'");
    }
}
