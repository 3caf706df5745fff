#!/usr/bin/env bash
# fuzz.sh [SECONDS]: fuzzes the readers of configurations, recipes and journals with Jazzer, each for that long.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/orchestrator/target/fuzz
samples=orchestrator/src/test/resources

mvn --batch-mode --quiet -Dquick -DskipTests package
mvn --batch-mode --quiet --non-recursive dependency:copy -Dartifact=com.code-intelligence:jazzer:0.24.0 "-DoutputDirectory=$work"
mvn --batch-mode --quiet --non-recursive dependency:copy -Dartifact=com.code-intelligence:jazzer-api:0.24.0 "-DoutputDirectory=$work"
mkdir -p "$work"/{Conf,Recipe,Journal}
cp "$samples/fuzz/conf" "$work/Conf"
cp "$samples/fuzz/recipe" conf/*.conf "$work/Recipe"
cp "$samples"/format-1-pool/store/runs/*/servers/local/journal.jsonl "$work/Journal"

cd orchestrator
for target in Conf Recipe Journal; do
  # Reading the user's own patterns and paths is the readers' job, so Jazzer's detectors of injection stay off.
  java -cp "$work/*:target/gpufleet.jar:target/test-classes" com.code_intelligence.jazzer.Jazzer \
    "--target_class=gpufleet.store.Fuzzed\$$target" '--instrumentation_includes=gpufleet.**:com.typesafe.**' \
    --disabled_hooks=com.code_intelligence.jazzer.sanitizers.RegexInjection "--reproducer_path=$work" --keep_going=20 \
    "-max_total_time=${1:-300}" -timeout=10 "-artifact_prefix=$work/$target-" "$work/$target"
done
