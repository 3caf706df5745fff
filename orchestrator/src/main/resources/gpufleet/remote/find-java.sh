# shellcheck shell=bash disable=SC2034,SC2154
# Defines find_java, which sets java to a Java 17 or later, or says why not. Given: java_setting, runtime_id.
runtime=$base/runtime/$runtime_id

usable_java() {
  [ -f "$1" ] && [ -x "$1" ] || return 1
  local real line version=
  real=$(readlink -f "$1" 2>/dev/null) || real=$1
  # A JDK that the project builds is removed by its next build.
  case $real in "$checkout"/*) return 1 ;; esac
  # Reading the release file saves starting a JVM.
  [ -r "${real%/bin/java}/release" ] && while read -r line; do
    case $line in JAVA_VERSION=*) version=$line ;; esac
  done < "${real%/bin/java}/release"
  [ -n "$version" ] || version=$("$1" -version 2>&1 </dev/null | grep ' version "')
  version=${version#*\"}
  [ "${version%%[!0-9]*}" -ge 17 ] 2>/dev/null && java=$real
}

# Servers that share a home may differ in processor or C library, so each host tries the runtime once.
usable_runtime() {
  local proof=$runtime/ran-on-$HOSTNAME
  [ -f "$proof" ] || { complaint=$("$runtime/java" -version 2>&1 </dev/null) && : > "$proof"; } || return 1
  complaint='it is older than Java 17'
  usable_java "$runtime/java" && : > "$runtime/used"
}

# The link makes the runtime appear whole, and only one of several servers can make it.
unpack_runtime() (
  umask 077
  stage=$runtime.$job_name
  trap 'rm -f "$job/runtime.tar"; [ "$runtime" -ef "$stage" ] || rm -rf "$stage"' EXIT
  mkdir -p "$stage" && cd "$stage" && tar -x --no-same-owner -f "$job/runtime.tar" >&2 || exit
  found=$(find . -path '*/bin/java' | sort | head -n 1)
  [ -n "$found" ] || { echo "JAVA_ARCHIVE holds no bin/java" >&2; exit 1; }
  ln -s "$found" java && : > used && { ln -sn "${stage##*/}" "$runtime" 2>/dev/null || [ -d "$runtime" ]; }
)

find_java() {
  local candidate complaint folders
  if [ -n "$java_setting" ]; then
    usable_java "$java_setting" || usable_java "$java_setting/bin/java" || usable_java "$(command -v "$java_setting")" ||
      { echo "no-java JAVA names $java_setting, which is not Java 17 or later, outside the checkout"; return 1; }
    return 0
  fi
  # The variable lets a test hide the machine's own.
  local root=${GPUFLEET_SYSTEM_ROOT-}
  for candidate in "${GPUFLEET_CONTROLLER_JAVA-}" "$(command -v java)" "${JAVA_HOME:+$JAVA_HOME/bin/java}" \
    "${SDKMAN_DIR:-$HOME/.sdkman}"/candidates/java/{current,*}/bin/java "$root"/usr/{lib/jvm,lib64/jvm,java}/*/bin/java \
    {"$HOME","$root"}/Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java \
    "$root"/{opt/homebrew,usr/local}/opt/openjdk*/bin/java "$HOME"/.jdks/*/bin/java "$root"/opt/{*jdk*,java/*}/bin/java; do
    usable_java "$candidate" && return 0
  done
  [ -d "$runtime" ] && usable_runtime && return 0
  usable_java "$(within 20 after_setup 'command -v java')" && return 0
  IFS=: read -r -a folders <<< "$(interactive_path)"
  for candidate in "${folders[@]}"; do
    usable_java "$candidate/java" && return 0
  done
  if [ -d "$runtime" ]; then
    echo "no-java it has no Java 17, and the runtime that was sent does not run there (${complaint%%$'\n'*}); name one that does with JAVA_ARCHIVE="
  else
    echo "need-java $(uname -sm)"
  fi
  return 1
}
