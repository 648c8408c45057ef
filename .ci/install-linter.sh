#!/bin/sh
# Usage: install-linter.sh VERSION PATH
# Installs golangci-lint as PATH: from conda-forge, which is quick, or else from source.
set -eu
version=$1 target=$2

mkdir -p "$(dirname "$target")"
stage=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$stage"' EXIT

echo "installing golangci-lint $version as $target" >&2
if ! command -v micromamba >/dev/null ||
	! micromamba create -q -y -p "$stage/env" --override-channels -c conda-forge "golangci-lint=$version"; then
	GOBIN="$stage/env/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
# A rename, so that a parallel run never starts half a file.
mv -f "$stage/env/bin/golangci-lint" "$target"
