package gpufleet.support;

import java.nio.file.Path;

/** The fake of Babylon in the test resources, as a sandbox's fork. */
public final class Babylon {
    private Babylon() {}

    public static void install(Sandbox box) throws Exception {
        Path fake = Sandbox.PROJECT.resolve("orchestrator/src/test/resources/babylon");
        box.bash("cp -R " + fake + "/repo/. ../fork && cp " + fake + "/bin/* ../bin && chmod +x ../bin/*")
                .exits(0);
        FakeGpus.install(box, 1);
        testClass(
                box, "TestArrays", "void testAdd() {}", "void testAVeryLongNameThatTouchesTheDots() { Gpu.print(); }");
        conf(box, "local");
    }

    /** As remoteTesting.sh reads it. */
    public static void conf(Sandbox box, String servers) throws Exception {
        Sandbox.write(
                box.confDir.resolve("remoteTesting.conf"),
                "SERVERS=" + servers + "\nREMOTE_USERS=" + System.getProperty("user.name")
                        + "\nBACKENDS=ffi-cuda ffi-opencl\nFORK=" + box.fork.dir()
                        + "\nREMOTE_PATH=repos/babylon/hat\nBRANCH=main\n");
    }

    public static void testClass(Sandbox box, String name, String... methods) throws Exception {
        String source = "package hat.test;\nimport standin.*;\npublic class " + name + " {\n@HatTest\npublic "
                + String.join("\n@HatTest\npublic ", methods) + "\n}\n";
        box.fork
                .write("hat/tests/src/main/java/hat/test/" + name + ".java", source)
                .commit();
    }
}
