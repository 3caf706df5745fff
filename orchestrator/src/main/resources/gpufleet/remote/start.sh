# shellcheck shell=bash disable=SC2154
# Starts the prepared job's agent. Given: few_tests, and rehearsal_json unless no archive of classes is wanted.

# The archive holds only for one JVM, and servers that share a home may have several.
options=(-XX:+IgnoreUnrecognizedVMOptions -Xms16m -Xmx1g)
archive=$jar.${java//[^[:alnum:]]/}.$HOSTTYPE.jsa
if [ -n "$rehearsal_json" ] && { [ "$java" -nt "$archive" ] || [ "$jar" -nt "$archive" ]; }; then
  LC_ALL=${utf8:-C.UTF-8} rehearse &
  # The controller takes a minute's silence for a dead link.
  for ((tenths = 0; tenths < 3000; tenths++)); do
    kill -0 $! 2>/dev/null || break
    echo rehearsing
    sleep 0.1
  done
fi
# Relocating the archive would copy every page of it.
[ -s "$archive" ] && options+=("-XX:SharedArchiveFile=$archive" -XX:+UnlockDiagnosticVMOptions -XX:ArchiveRelocationMode=0)

# G1 starts sooner, since it alone can map objects from the archive, but it grows. Few tests gain nothing from compiling.
if [ -n "$few_tests" ]; then
  options+=(-XX:+UseG1GC -XX:ParallelGCThreads=1 -XX:CompileThresholdScaling=30)
else
  # The heap keeps close to what is live, which is mostly the tests' names.
  options+=(-XX:+UseSerialGC -XX:MaxNewSize=16m -XX:MinHeapFreeRatio=15)
fi

# The link is the claim: only one process can make it, even over NFS, and it holds that process's id.
# The substitution ends when descriptor 3 is closed, which is just after that.
# shellcheck disable=SC2016
: "$(
  # Job control gives it a process group of its own, and keeps SIGINT from being ignored by every test.
  set -m
  LC_ALL=${utf8:-C.UTF-8} "${detach[@]}" sh -c 'ln -s "$$" "$0/claim" && echo "$1" > "$0/host" && shift && exec "$@" 3>&-' \
    "$job" "$HOSTNAME" "$java" "-Dgpufleet.host=$HOSTNAME" -Xlog:disable -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    "${options[@]}" -Dfile.encoding=UTF-8 -Dsun.reflect.inflationThreshold=1000 -jar "$jar" "$job" "$checkout" 3>&1 < /dev/null >> "$job/agent.log" 2>&1 &
)"

[ -L "$job/claim" ] && { echo started; exit 0; }
echo "the agent did not start: $(tail -n 5 "$job/agent.log")" >&2
exit 1
