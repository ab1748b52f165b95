#!/usr/bin/env bash
# The body of action.yml. It installs the gpuwhy that lies beside it, apart from the job's Python.
set -euo pipefail

home="$RUNNER_TEMP/gpuwhy-action"
bin="$home/bin"
[ "$RUNNER_OS" != Windows ] || bin="$home/Scripts"
if [ ! -e "$home/installed" ]; then
  "$PYTHON" -m venv "$home"
  "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
  touch "$home/installed"
fi
reports=$(mktemp -d "$RUNNER_TEMP/gpuwhy-reports.XXXXXX")

targets=()
while read -r line; do
  line=${line%$'\r'}
  [ -n "$line" ] || continue
  # With no separator, a line is globbed but never split at its spaces.
  IFS=
  # shellcheck disable=SC2206
  targets+=($line)
  unset IFS
done <<<"$TARGETS"

status=0
gate() {
  local summary=$1 code=0
  shift
  "$bin/gpuwhy" "$1" --format github --write "markdown=$summary" "${@:2}" || code=$?
  [ ! -e "$summary" ] || { cat "$summary" && echo; } >>"$GITHUB_STEP_SUMMARY"
  # "Could not tell" never hides a failure.
  if [ "$code" != 0 ] && { [ "$status" = 0 ] || [ "$status" = 3 ]; }; then status=$code; fi
}

gate "$reports/audit.md" audit ${POLICY:+"--policy=$POLICY"} \
  --write "html=$reports/audit.html" --write "json=$reports/audit.json" \
  --write "cyclonedx=$reports/sbom.cdx.json" -- "${targets[@]}"
if [ -n "$PREVIOUS" ]; then
  for number in "${!targets[@]}"; do
    gate "$reports/diff-$number.md" diff "--allow-lost=$ALLOW_LOST" -- "$PREVIOUS" "${targets[$number]}"
  done
fi

verdicts=(pass fail error incomplete)
printf 'verdict=%s\nreports=%s\n' "${verdicts[$status]:-error}" "$reports" >>"$GITHUB_OUTPUT"
exit "$status"
