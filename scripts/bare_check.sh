#!/usr/bin/env bash
# Usage: bare_check.sh RELEASE MIRROR root|sudo, as root. Runs the README's two commands on what is
# committed, in a new Debian, such as bookworm or trixie, that has only the base system.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/dependencies.sh
source scripts/dependencies.sh

if (($# != 3)) || [[ ! $3 =~ ^(root|sudo)$ ]]; then
  say "usage: scripts/bare_check.sh RELEASE MIRROR root|sudo"
  exit 2
fi
apt_install debootstrap git
system=$(mktemp -d)
trap 'rm -rf --one-file-system "$system"' EXIT
chmod 755 "$system"
debootstrap --variant=minbase "$1" "$system" "$2" >/dev/null
cp /etc/hosts "$system/etc/"
git archive --prefix=srv/candor/ HEAD | tar --extract --directory "$system"

user=root
if [[ $3 == sudo ]]; then
  user=newcomer
  chroot "$system" apt-get install -qq sudo >/dev/null
  chroot "$system" useradd --create-home "$user"
  chroot "$system" chown -R "$user" /srv/candor
  echo "$user ALL=(ALL) NOPASSWD: ALL" >"$system/etc/sudoers.d/$user"
fi

# The mounts end with their namespace.
unshare --mount bash -es "$system" "$user" <<'END'
for folder in dev proc sys; do mount --rbind "/$folder" "$1/$folder"; done
chroot "$1" su --login "$2" --command 'cd /srv/candor && ./run --epochs 1 --limit 2000 && ./run test' </dev/null
END
