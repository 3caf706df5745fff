/** Runs tests through Maven Surefire. */
@NullMarked
package gpufleet.agent.runner.maven;

import org.jspecify.annotations.NullMarked;
