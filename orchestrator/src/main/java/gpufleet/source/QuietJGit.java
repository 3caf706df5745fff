package gpufleet.source;

import org.eclipse.jgit.lib.Config;
import org.eclipse.jgit.storage.file.FileBasedConfig;
import org.eclipse.jgit.util.FS;
import org.eclipse.jgit.util.SystemReader;

/**
 * Left alone, JGit spends seconds measuring the file system's clock, with temporary files in the user's repository, and
 * keeps the result under their home. We only read, so we tell it that the clock is coarse.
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

    /** This is where it looks for an earlier measurement. */
    @Override
    public FileBasedConfig openUserConfig(Config parent, FS fs) {
        return new FileBasedConfig(parent, super.openUserConfig(parent, fs).getFile(), fs) {
            @Override
            public String getString(String section, String subsection, String name) {
                return section.equals("filesystem") ? "2 seconds" : super.getString(section, subsection, name);
            }
        };
    }
}
