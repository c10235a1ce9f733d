#!/bin/sh
# Runs a command once for each pair of server versions, taken from conda-forge.
#
# Usage: on-versions.sh COMMAND...
set -eu

if ! command -v micromamba >/dev/null; then
	echo "micromamba is not installed; see https://mamba.readthedocs.io" >&2
	exit 1
fi

# Under root, Postgres runs as another user, who cannot enter root's home.
if [ "$(id -u)" -eq 0 ]; then
	cache=/var/cache/preheatd
else
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/preheatd
fi

# bin_of PACKAGE[=VERSION] installs the package once, and prints its bin directory.
bin_of() {
	prefix=$cache/$(echo "$1" | tr = -)
	if [ ! -e "$prefix/installed" ]; then
		echo "Installing $1 from conda-forge into $prefix" >&2
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2 || exit
		touch "$prefix/installed"
	fi
	echo "$prefix/bin"
}

status=0
for pair in 'postgresql redis-server=8' 'postgresql=14 valkey-server'; do
	postgres=${pair% *} redis=${pair#* }
	PREHEATD_POSTGRES_BIN=$(bin_of "$postgres")
	PREHEATD_REDIS_BIN=$(bin_of "$redis")/${redis%=*}
	export PREHEATD_POSTGRES_BIN PREHEATD_REDIS_BIN
	"$PREHEATD_POSTGRES_BIN/postgres" --version
	"$PREHEATD_REDIS_BIN" --version
	"$@" || status=1
done
exit $status
