# shellcheck shell=bash disable=SC2034,SC2154
# Defines find_java, which sets java to a Java 17 or later. Given: checkout, java_setting, setup.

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

find_java() {
  local candidate
  if [ -n "$java_setting" ]; then
    usable_java "$java_setting" || usable_java "$java_setting/bin/java" || usable_java "$(command -v "$java_setting")" ||
      { echo "no-java JAVA names $java_setting, which is not Java 17 or later, outside the checkout"; return 1; }
    return 0
  fi
  for candidate in "${GPUFLEET_CONTROLLER_JAVA-}" "$(command -v java)" "${JAVA_HOME-}/bin/java" \
    "$HOME"/.sdkman/candidates/java/{current,*}/bin/java /usr/lib/jvm/*/bin/java \
    {"$HOME",}/Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java /opt/homebrew/opt/openjdk*/bin/java; do
    usable_java "$candidate" && return 0
  done
  usable_java "$(eval "$setup" >/dev/null 2>&1; command -v java)" && return 0
  echo "no-java it has no Java 17 or later in the usual places; unpack one there, and name it with JAVA="
  return 1
}
