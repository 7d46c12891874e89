#!/usr/bin/env bash
# A real Kubernetes cluster without Docker. The control plane, DNS and an image
# registry run in a network namespace with no link to the outside; the node
# (kubelet, containerd, kube-proxy and every pod) runs in a QEMU guest.
# Needs root on x86-64 Debian, and micromamba.
#
#   cluster.sh up [--control-plane] install what is missing and start; the flag leaves the node out
#   cluster.sh install              only install what is missing, the guest's disk too
#   cluster.sh run CMD...           run CMD where pods and Services are reachable, KUBECONFIG set
#   cluster.sh push NAME:TAG DIR    push the OCI layout in DIR as local.test/NAME:TAG
#   cluster.sh down                 stop everything and delete the state
#   cluster.sh status               print "up" or "control-plane"; fail when it is down
#   cluster.sh check                fail, with the way out, if this machine lacks a prerequisite
#   cluster.sh outage SECONDS       stop the API server, and start it again after SECONDS
set -euo pipefail

HERE=$(dirname "$(realpath "$0")")
TOOLS=$HERE/../tools.sh
STATE=/var/tmp/vm-cluster GUEST=/var/tmp/cluster-tools/guest NETNS=vm-cluster
HOST_IP=198.18.0.1 NODE_IP=198.18.0.2 POD_CIDR=198.18.64.0/20 SERVICE_CIDR=198.19.0.0/16
# The guest's disk is named for what it holds, so a change here builds a new one.
GUEST_PACKAGES=linux-image-cloud-amd64,containerd,crun,containernetworking-plugins,iptables,conntrack,busybox-static,mount,kmod
DISK=$GUEST/$(cksum <<<"$GUEST_PACKAGES" | cut -d ' ' -f 1).img
export KUBECONFIG=$STATE/kubeconfig

fail() { echo "cluster: $*" >&2 && exit 1; }

check_machine() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "this needs Linux on x86-64, not $(uname -sm)"
  ((EUID == 0)) || fail "this needs root, to make a network namespace: run it with sudo"
  hash go 2>/dev/null || fail "go is not on PATH: install Go 1.26 from https://go.dev/dl (sudo may have dropped your PATH)"
  hash gcc 2>/dev/null || fail "gcc is not on PATH: run apt-get install build-essential"
  hash apt-get 2>/dev/null || fail "this needs Debian's apt-get, to install QEMU and build the guest"
  hash micromamba 2>/dev/null || fail "micromamba is not on PATH: install it from https://mamba.readthedocs.io"
}

install_tools() {
  "$HERE/../apt.sh" qemu-system-x86_64=qemu-system-x86 mmdebstrap mke2fs=e2fsprogs ip=iproute2 busybox=busybox-static depmod=kmod openssl
  "$TOOLS" true
}

# Unpacks Debian packages into the guest's disk; none of their scripts is run.
build_guest() {
  local root=$GUEST/root sources=/etc/apt/sources.list.d/debian.sources version
  [[ -e $sources ]] || sources=
  rm -rf "$GUEST" && mkdir -p "$GUEST/boot/bin"
  mmdebstrap --quiet --variant=extract --include="$GUEST_PACKAGES" bookworm "$root" ${sources:+"$sources"}
  version=$(ls "$root/lib/modules")
  depmod -b "$root" "$version"
  cp "$root/boot/vmlinuz-$version" "$GUEST/vmlinuz"
  cp "$root/bin/busybox" "$GUEST/boot/bin"
  modprobe -d "$root" -S "$version" --show-depends -a virtio_pci virtio_blk |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    { n=10; while read -r module; do cp "$module" "$GUEST/boot/$((n++)).ko"; done; }
  for program in kubelet kube-proxy; do cp "$("$TOOLS" which $program)" "$root/usr/bin"; done
  mke2fs -q -t ext4 -d "$root" "$GUEST/disk.tmp" 16G >/dev/null
  mv "$GUEST/disk.tmp" "$DISK"
  rm -rf "$root"
}

write_config() {
  mkdir -p "$STATE/log" && cd "$STATE"
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=cluster -keyout tls.key -out tls.crt \
    -addext "subjectAltName=IP:$HOST_IP,IP:$NODE_IP,IP:198.19.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  cat >kubeconfig <<END
{apiVersion: v1, kind: Config, current-context: c,
 clusters: [{name: c, cluster: {server: "https://$HOST_IP:6443", certificate-authority: tls.crt}}],
 users: [{name: c, user: {token: "$token"}}], contexts: [{name: c, context: {cluster: c, user: c}}]}
END
  printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s c\n }\n}\n' "$HOST_IP" "$KUBECONFIG" >Corefile
}

run() { "$TOOLS" ip netns exec "$NETNS" "$@"; }

start() {
  setsid "$TOOLS" ip netns exec "$NETNS" "$@" >>"$STATE/log/$1.log" 2>&1 </dev/null &
  echo $! >"$STATE/$1.pid"
}

await() {
  local deadline=$((SECONDS + 150))
  while ((SECONDS < deadline)); do "$@" >/dev/null 2>&1 && return; sleep 1; done
  echo "cluster: gave up on: $*; see $STATE/log" >&2
  return 1
}

make_network() {
  ip netns add "$NETNS"
  ip -n "$NETNS" link set lo up
  ip -n "$NETNS" tuntap add tap0 mode tap
  ip -n "$NETNS" addr add "$HOST_IP/24" dev tap0
  ip -n "$NETNS" link set tap0 up
  ip -n "$NETNS" route add "$POD_CIDR" via "$NODE_IP"
  ip -n "$NETNS" route add "$SERVICE_CIDR" via "$NODE_IP"
}

push() { "$HERE/../quietly.sh" "Pushing $1" "$TOOLS" ip netns exec "$NETNS" crane --insecure push "$2" "$HOST_IP:5000/$1"; }

start_api_server() {
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$HOST_IP" \
    --service-cluster-ip-range "$SERVICE_CIDR" --tls-cert-file tls.crt --tls-private-key-file tls.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --client-ca-file tls.crt \
    --kubelet-client-certificate tls.crt --kubelet-client-key tls.key --kubelet-preferred-address-types InternalIP \
    --service-account-key-file tls.key --service-account-signing-key-file tls.key \
    --service-account-issuer https://kubernetes.default.svc --enable-aggregator-routing
  await run kubectl get --raw /readyz
}

start_control_plane() {
  write_config
  make_network
  start crane registry serve --address "$HOST_IP:5000"
  start etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  start_api_server
  run kubectl create clusterrolebinding apiserver-to-kubelet --clusterrole system:kubelet-api-admin --user cluster >/dev/null
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --root-ca-file tls.crt --service-account-private-key-file tls.key --kube-api-qps 200 --kube-api-burst 400 \
    --node-monitor-grace-period 5m
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start coredns -conf Corefile
  await run kubectl get serviceaccount default
  echo control-plane >"$STATE/status"
}

start_node() {
  [[ -e $DISK ]] || build_guest
  cd "$STATE"
  rm -rf boot
  cp -r "$GUEST/boot" boot
  cp -r "$HERE/guest" boot/node && cp tls.crt tls.key kubeconfig boot/node
  install -m 755 "$HERE/guest/init" boot/init
  (cd boot && find . | busybox cpio -o -H newc 2>/dev/null) >initrd
  # Under emulation, wide vectors and a five-level page table cost more than they save, reading any clock but the TSC
  # leaves the guest, code is translated anew for each address that it is loaded at, and each timer switches processes.
  local fast="mitigations=off tsc=reliable clocksource=tsc norandmaps preempt=none init_on_alloc=0 audit=0 nowatchdog highres=off psi=0"
  # Each pod also pays for the accounting, checks and protocols that no test needs.
  fast+=" transparent_hugepage=never cgroup_disable=io,hugetlb,rdma,misc cgroup.memory=nokmem,nosocket"
  fast+=" hardened_usercopy=off randomize_kstack_offset=off lsm=capability ipv6.disable=1"
  start qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 2 -m 4G -nodefaults -display none -serial stdio -no-reboot \
    -kernel "$GUEST/vmlinuz" -initrd initrd -append "console=ttyS0 quiet panic=-1 $fast" \
    -drive "file=$DISK,format=raw,if=virtio,snapshot=on" -device virtio-rng-pci \
    -nic tap,ifname=tap0,script=no,downscript=no,model=virtio-net-pci
  for image in pause busybox; do
    "$HERE/../image.sh" "$STATE/images/$image" $image
    push $image:1 "$STATE/images/$image"
  done
  await grep -q 'containerd container factory successfully' "$STATE/log/qemu-system-x86_64.log"
  await run kubectl wait --for condition=Ready node/node
  echo up >"$STATE/status"
}

# State outlives a reboot or a kill, so the API server has to answer as well.
status() {
  [[ -e $STATE/status ]] && run kubectl get --raw /version >/dev/null 2>&1 && cat "$STATE/status"
}

up() {
  [[ $# == 0 || $* == --control-plane ]] || usage
  check_machine
  install_tools
  if ! status >/dev/null; then
    down
    start_control_plane
  fi
  [[ $# == 1 || $(status) == up ]] || start_node
  echo "cluster: $(status)"
}

outage() {
  [[ ${1:-} =~ ^[0-9]+$ ]] || usage
  cd "$STATE"
  kill -KILL "$(cat kube-apiserver.pid)"
  sleep "$1"
  start_api_server
}

usage() { sed -n '2,14s/^# \?//p' "$0" >&2 && exit 2; }

down() {
  if [[ -e /run/netns/$NETNS ]]; then
    ip netns pids "$NETNS" | xargs -r kill -KILL
    ip netns delete "$NETNS"
  fi
  rm -rf "$STATE"
}

case ${1:-} in
  up | down | push | status | outage) "$@" ;;
  install) check_machine; install_tools; [[ -e $DISK ]] || build_guest ;;
  check) check_machine ;;
  run) exec "$TOOLS" ip netns exec "$NETNS" "${@:2}" ;;
  *) usage ;;
esac
