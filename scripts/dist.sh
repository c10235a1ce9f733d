#!/bin/sh
# Builds static release archives, and their checksums, in dist/.
#
# Usage: dist.sh VERSION
set -eu
version=${1:?usage: dist.sh VERSION}
cd "$(dirname "$0")/.."

rm -rf dist
for os in linux darwin; do
	for arch in amd64 arm64; do
		name=preheatd_${version}_${os}_$arch
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
			-ldflags "-s -w -X main.version=$version" -o "dist/$name/preheatd" ./cmd/preheatd
		for document in README.md CHANGELOG.md LICENSE; do
			[ ! -e "$document" ] || cp "$document" "dist/$name/"
		done
		cp -R docs deploy "dist/$name/" # what the README links to
		tar -C dist -czf "dist/$name.tar.gz" "$name"
		rm -r "dist/$name"
		echo "dist/$name.tar.gz"
	done
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz >SHA256SUMS
else
	shasum -a 256 -- *.tar.gz >SHA256SUMS
fi
