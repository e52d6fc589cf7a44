#!/usr/bin/env bash
# Install the last commit outside the checkout, from a wheel and from a git URL; then train and score the demo.
# On Linux those two commands run with no network. Needs the rights to use `unshare`.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv env
git clone --quiet "$repo" clone
env/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./clone
rm -rf clone
offline=()
[ "$(uname)" != Linux ] || offline=(unshare --map-root-user --net)
for source in wheels/*.whl "git+file://$repo"; do
  env/bin/pip install --quiet "$source"
  mkdir use
  (
    cd use
    "${offline[@]}" ../env/bin/yolov1 train --config demo.yaml 2>/dev/null
    "${offline[@]}" ../env/bin/yolov1 eval --json | ../env/bin/python -c \
      'import json, sys; score = json.load(sys.stdin)["map"]["voc12"]; print(sys.argv[1], "AP50", score); sys.exit(score < 0.8)' "$source"
  )
  rm -r use
  env/bin/pip uninstall --quiet --yes yolov1
done
