#!/bin/sh
# Installs Debian packages for their programs alone: no service is started or
# enabled, and no database cluster is created.
#
# Usage: apt-install.sh PACKAGE...
set -eu

if [ "$(id -u)" -ne 0 ]; then
	if ! command -v sudo >/dev/null; then
		echo "Missing: $*. As root, run: $0 $*" >&2
		exit 1
	fi
	echo "Using sudo to install: $*" >&2
	exec sudo -- "$0" "$@"
fi
echo "Installing with apt: $*. No service is started." >&2

new_services=''
for package; do
	case $package in redis-server | pgbouncer | prometheus)
		[ -e "/lib/systemd/system/$package.service" ] || new_services="$new_services $package"
		;;
	esac
done

overrides=''
# override FILE CONTENT creates FILE for as long as this script runs.
override() {
	[ ! -e "$1" ] || return 0
	overrides="$overrides $1"
	mkdir -p "$(dirname "$1")"
	printf '%b\n' "$2" >"$1"
	chmod 755 "$1"
}

restore() {
	for file in $overrides; do rm -f "$file"; done
	for service in $new_services; do
		# They would otherwise start at the next boot.
		systemctl --quiet disable "$service" 2>/dev/null || update-rc.d "$service" disable 2>/dev/null || true
	done
}
trap restore EXIT
trap 'exit 130' HUP INT TERM

override /usr/sbin/policy-rc.d '#!/bin/sh\nexit 101'
case " $* " in *' postgresql '* | *' pgbouncer '*)
	override /etc/postgresql-common/createcluster.d/preheatd.conf 'create_main_cluster = false'
	;;
esac

# One unreachable repository must not stop an install from the others.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
	apt-get install -y -qq --no-install-recommends --no-upgrade --no-remove -o DPkg::Lock::Timeout=300 "$@"
