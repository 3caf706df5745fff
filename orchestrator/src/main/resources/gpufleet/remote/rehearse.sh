# shellcheck shell=bash disable=SC2154
# Defines rehearse, which makes the archive of classes that halves the agent's start-up. Given: java, jar, archive, options.

# It notes the classes that a tiny job loads. If anything fails, an empty archive keeps it from being tried again.
rehearse() (
  umask 077
  stage=$archive.$job_name.$$
  trap 'touch "$archive"; rm -rf "$stage"' EXIT
  mkdir -p "$stage/$job_name-rehearsal" && cd "$stage" && git init -q work || exit
  tree=$(git -C work mktree < /dev/null) &&
    commit=$(git -C work -c user.name=gpufleet -c user.email=gpufleet@localhost commit-tree --no-gpg-sign -m rehearsal "$tree") &&
    git -C work update-ref HEAD "$commit" || exit
  printf '%s\n' "${rehearsal_json//COMMIT/$commit}" > "$job_name-rehearsal/job.json"
  mkdir -p work/.git/gpufleet || exit
  # With a stamp that is out of date, the job both looks at the last build and builds.
  echo '{"format": 1, "unfinished": false, "steps": [{"name": "b", "digest": "", "commit": ""}]}' > work/.git/gpufleet/build.json
  "$java" -Xshare:off -XX:TieredStopAtLevel=1 -XX:DumpLoadedClassList=classes -jar "$jar" "$PWD/$job_name-rehearsal" "$PWD/work" &&
    "$java" -Xshare:dump -XX:+UseG1GC "${options[@]}" -XX:SharedClassListFile=classes -XX:SharedArchiveFile=made -cp "$jar" &&
    mv -f made "$archive"
) > /dev/null 2>&1 < /dev/null
