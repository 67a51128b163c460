#!/usr/bin/env bash
# Usage: two_hosts.sh MPIRUN PROGRAM [ARGUMENT...]
# Runs two workers, each in a network namespace of its own, joined only by a virtual cable.
# With LINK_RATE, such as 1gbit, the cable is slowed to that. Exits with 77 if it cannot make them.
set -euo pipefail
mpirun=$1
shift

hosts=("candor$$a" "candor$$b")
subnet=192.0.2 # Reserved for examples; it exists only inside the two namespaces.
scratch=$(mktemp -d)
clean_up() {
  local host
  for host in "${hosts[@]}"; do ip netns delete "$host" 2>/dev/null || true; done
  rm -rf "$scratch"
}
trap clean_up EXIT

if ! { ip netns add "${hosts[0]}" && ip netns add "${hosts[1]}" &&
  ip link add cable netns "${hosts[0]}" type veth peer name cable netns "${hosts[1]}" &&
  ip netns exec "${hosts[1]}" unshare --uts true; }; then
  echo "skipped: network namespaces need iproute2 and root"
  exit 77
fi
for i in 0 1; do
  ip -n "${hosts[i]}" address add "$subnet.$((i + 1))/24" dev cable
  ip -n "${hosts[i]}" link set cable up
  ip -n "${hosts[i]}" link set lo up
  if [[ -n ${LINK_RATE:-} ]]; then
    tc -n "${hosts[i]}" qdisc add dev cable root tbf rate "$LINK_RATE" burst 128kb latency 100ms
  fi
done

# Stands in for ssh. The other host has a name of its own, or MPI would take the two for one.
cat >"$scratch/enter" <<END
#!/bin/sh
shift
exec ip netns exec ${hosts[1]} unshare --uts sh -c "hostname ${hosts[1]}; \$*"
END
chmod +x "$scratch/enter"

ip netns exec "${hosts[0]}" timeout 600 "$mpirun" --host "$subnet.1,$subnet.2" -np 2 --bind-to none \
  --mca plm_rsh_agent "$scratch/enter" --mca pml ob1 --mca btl tcp,self \
  --mca btl_tcp_if_include cable --mca oob_tcp_if_include cable "$@"

received=$(ip netns exec "${hosts[1]}" cat /sys/class/net/cable/statistics/rx_bytes)
echo "$received bytes crossed the cable" >&2
if ((received < 500000)); then
  echo "FAILED: that is too few for the workers to have used it"
  exit 1
fi
