package gpufleet.source;

import org.eclipse.jgit.lib.Config;
import org.eclipse.jgit.storage.file.FileBasedConfig;
import org.eclipse.jgit.util.FS;
import org.eclipse.jgit.util.SystemReader;

/**
 * Left alone, JGit spends seconds measuring the file system's clock, with scratch files in the user's repository, and
 * keeps the result under their home. We only read, so its cautious default serves.
 */
final class QuietJGit extends SystemReader.Delegate {
    private QuietJGit() {
        super(SystemReader.getInstance());
    }

    static synchronized void install() {
        if (!(SystemReader.getInstance() instanceof QuietJGit)) {
            SystemReader.setInstance(new QuietJGit());
        }
    }

    @Override
    public FileBasedConfig openJGitConfig(Config parent, FS fs) {
        return new FileBasedConfig(parent, null, fs) {
            @Override
            public String getString(String section, String subsection, String name) {
                boolean clock = section.equals("filesystem");
                return clock ? "2 seconds" : super.getString(section, subsection, name);
            }

            @Override
            public boolean isOutdated() {
                return false;
            }

            @Override
            public void load() {}

            @Override
            public void save() {}
        };
    }
}
