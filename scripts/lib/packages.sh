# shellcheck shell=bash
#
# Finds the programs that a script needs, and on Debian installs the missing.

export PG_CONFIG=${PG_CONFIG:-pg_config}

# Variants of the build share one tree, so use ccache where Debian has put it.
export PATH=/usr/lib/ccache:$PATH CCACHE_NOHASHDIR=1

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Does the PostgreSQL in use have this file?  usage: pg_has OPTION FILE
pg_has() {
	[ -e "$("$PG_CONFIG" "$1" 2>/dev/null)/$2" ]
}

# Succeeds if what the Debian package provides is there, however it got there.
have() {
	case $1 in
	postgresql-server-dev-all | postgresql-common) dpkg -s "$1" ;;
	postgresql-server-dev*) pg_has --includedir-server postgres.h ;;
	postgresql*) pg_has --bindir initdb ;;
	libpq-dev) pg_has --includedir libpq-fe.h ;;
	libc6-dev) echo '#include <stdio.h>' | "${CC:-cc}" -E - ;;
	libipc-run-perl) perl -MIPC::Run -e 1 ;;
	libperl-critic-perl) command -v perlcritic ;;
	pgbouncer) PATH=$PATH:/usr/sbin command -v pgbouncer ;;
	debhelper | dpkg-dev | build-essential) dpkg -s "$1" ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

# usage: need PACKAGE...
need() {
	local package missing=()
	for package; do
		have "$package" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0

	have apt-get || die "please install your system's equivalent of: ${missing[*]}"
	[ "$EUID" = 0 ] || have sudo || die "please run as root: apt-get install ${missing[*]}"
	echo "Installing packages: ${missing[*]}" >&2
	as_root apt-get update -qq >&2 </dev/null
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null </dev/null
}

as_root() {
	if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

# What it takes to build the extension and run a server.
need_postgres() {
	need make gcc libc6-dev
	if [ "$PG_CONFIG" = pg_config ]; then
		need_debian_server
	elif ! have postgresql || ! have postgresql-server-dev; then
		die "PG_CONFIG=$PG_CONFIG does not lead to a server and its headers"
	fi
	[ "$(pg_major)" -ge 15 ] || die "PostgreSQL $(pg_major) is too old: set PG_CONFIG to 15 or later"
}

pg_major() {
	"$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# libpq-dev brings a pg_config, which tells the version to install.
need_debian_server() (
	local setting=/etc/postgresql-common/createcluster.d/scheduler.conf
	need libpq-dev
	if ! have postgresql && have apt-get; then
		# Left alone, the server's package would create a cluster and start it.
		need postgresql-common
		trap 'as_root rm -f "$setting"' EXIT
		echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$setting"
	fi
	need "postgresql-$(pg_major)" "postgresql-server-dev-$(pg_major)"
)
