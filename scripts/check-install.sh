#!/bin/sh
# Installs the last commit twice, as a wheel and from a git URL, and runs the demo from each outside the checkout.
# Only PyTorch is borrowed from .venv, so an undeclared dependency fails here.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$root" clone
"$python" -m build --outdir dist clone > /dev/null
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
mkdir borrowed
ln -s "$("$python" -c "$packages")"/*torch* borrowed/

for source in dist/*.whl "git+file://$root"; do
    echo "== $source"
    "$python" -m venv --clear env
    echo "$scratch/borrowed" > "$(env/bin/python -c "$packages")/borrowed.pth"
    env/bin/pip install --quiet --disable-pip-version-check "$source"
    started=$(date +%s)
    env/bin/cogkr demo
    echo "== The demo took $(($(date +%s) - started)) s."
done
