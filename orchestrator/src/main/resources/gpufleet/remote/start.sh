# shellcheck shell=bash disable=SC2154
# Starts the job, or says what it needs first. Given: checkout, agent, agent_size, job_json, sent_commit,
# few_tests, and rehearsal_json unless no archive of classes is wanted.
cd "$HOME" || exit
case $checkout in /*) ;; *) checkout=$HOME/$checkout ;; esac
[ -L "$job/claim" ] && { echo started; exit 0; }
find_java || exit 0

jar=$base/agent/$agent
ready=yes
[ -f "$jar" ] && [ "$(($(wc -c < "$jar")))" = "$agent_size" ] || { echo need-agent; ready=; }

in_checkout() { git --git-dir="$checkout/.git" "$@" 2>/dev/null; }
if [ -n "$sent_commit" ] && [ ! -f "$job/source.pack" ] &&
  ! in_checkout rev-list --quiet --objects "$sent_commit" --not --all; then
  echo need-commit
  ready=
  # A shallow repository lacks what its commits imply.
  [ -f "$checkout/.git/shallow" ] || in_checkout for-each-ref --format='have %(objectname)'
fi
[ -n "$ready" ] || exit 0

(
  umask 077
  mkdir -p "$job" && printf '%s\n' "$job_json" > "$job/job.$$" && mv "$job/job.$$" "$job/job.json" &&
    : >> "$job/journal.jsonl" && : >> "$job/agent.log"
) || exit

# Without a UTF-8 locale Java 17 mangles file names and arguments. The agent gives its commands the login's back.
export GPUFLEET_LOGIN_LC_ALL=${LC_ALL-}
utf8=
for name in $([ -d /usr/lib/locale/C.utf8 ] && echo C.utf8 || locale -a 2>/dev/null); do
  case $name in C.[Uu][Tt][Ff]*8 | en_US.[Uu][Tt][Ff]*8) utf8=${utf8:-$name} ;; esac
done
unset GPUFLEET_CONTROLLER_JAVA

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
  options+=(-XX:+UseSerialGC)
fi

detach='nohup'
command -v setsid >/dev/null && detach='setsid'
# The link is the claim: only one process can make it, even over NFS, and it holds that process's id.
# The substitution ends when descriptor 3 is closed, which is just after that.
# shellcheck disable=SC2016
: "$(
  # Job control gives it a process group of its own, and keeps SIGINT from being ignored by every test.
  set -m
  LC_ALL=${utf8:-C.UTF-8} "$detach" sh -c 'ln -s "$$" "$0/claim" && exec "$@" 3>&-' "$job" \
    "$java" -Xlog:disable -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    "${options[@]}" -Dfile.encoding=UTF-8 -jar "$jar" "$job" "$checkout" 3>&1 < /dev/null >> "$job/agent.log" 2>&1 &
)"

[ -L "$job/claim" ] && { echo started; exit 0; }
echo "the agent did not start: $(tail -n 5 "$job/agent.log")" >&2
exit 1
