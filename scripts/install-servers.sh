#!/bin/sh
# Installs whichever of the named programs is missing, with apt or Homebrew.
# It looks where internal/demo/throwaway does.
#
# Usage: install-servers.sh [postgres] [redis] [pgbouncer] [cc] [faketime]
set -eu

any_exists() {
	for candidate; do
		command -v "$candidate" >/dev/null && return 0
	done
	return 1
}

apt='' brew=''
missing() { apt="$apt $1" brew="$brew $2"; }

for program; do
	case $program in
	postgres)
		[ -n "${PREHEATD_POSTGRES_BIN:-}" ] ||
			any_exists postgres /usr/lib/postgresql/??/bin/postgres /usr/pgsql-??/bin/postgres \
				/opt/homebrew/opt/postgresql*/bin/postgres /usr/local/opt/postgresql*/bin/postgres \
				/home/linuxbrew/.linuxbrew/opt/postgresql*/bin/postgres ||
			missing postgresql postgresql@17
		;;
	redis)
		[ -n "${PREHEATD_REDIS_BIN:-}" ] ||
			any_exists redis-server valkey-server /opt/homebrew/bin/redis-server /usr/local/bin/redis-server ||
			missing redis-server redis
		;;
	pgbouncer)
		any_exists pgbouncer /usr/sbin/pgbouncer /opt/homebrew/bin/pgbouncer /usr/local/bin/pgbouncer ||
			missing pgbouncer pgbouncer
		;;
	cc) # Go's race detector needs a C compiler
		any_exists gcc clang || missing 'gcc libc6-dev' gcc
		;;
	faketime) # for the test of a wrong clock, which runs on Linux only
		[ "$(uname)" != Linux ] ||
			find /usr/lib* -maxdepth 3 -name libfaketimeMT.so.1 2>/dev/null | grep -q . ||
			missing libfaketime libfaketime
		;;
	*)
		echo "install-servers.sh: unknown program: $program" >&2
		exit 2
		;;
	esac
done

# shellcheck disable=SC2086 # the lists are split into words on purpose
if [ -z "$apt" ]; then
	exit 0
elif [ "$(uname)" = Linux ] && any_exists apt-get; then
	exec "$(dirname "$0")/apt-install.sh" $apt
elif any_exists brew; then
	echo "Installing with Homebrew:$brew. No service is started." >&2
	# The post-install step would create a database cluster.
	exec brew install --skip-post-install $brew
else
	echo "Missing:$apt. Found neither apt nor Homebrew; install them, then try again." >&2
	exit 1
fi
