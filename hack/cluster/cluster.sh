#!/usr/bin/env bash
# A real Kubernetes cluster without Docker. The control plane, DNS and an image
# registry run in a network namespace with no link to the outside; the node
# (kubelet, containerd, kube-proxy and every pod) runs in a QEMU guest.
# Needs root on x86-64 Debian, and micromamba.
#
#   cluster.sh up [--control-plane] install what is missing and start; the flag leaves the node out
#   cluster.sh install              only install what is missing, the guest's disk too
#   cluster.sh run CMD...           run CMD where pods and Services are reachable, KUBECONFIG set
#   cluster.sh push NAME:TAG DIR EXE,ARG...   make the image local.test/NAME:TAG from the files in DIR
#   cluster.sh down                 stop everything and delete the state
#   cluster.sh status               print "up" or "control-plane"; fail when it is down
#   cluster.sh check                fail, with the way out, if this machine lacks a prerequisite
#   cluster.sh outage SECONDS       stop the API server, and start it again after SECONDS
set -euo pipefail

HERE=$(dirname "$(realpath "$0")")
STATE=/var/tmp/vm-cluster TOOLS=/var/tmp/cluster-tools NETNS=vm-cluster
HOST_IP=198.18.0.1 NODE_IP=198.18.0.2 POD_CIDR=198.18.64.0/20 SERVICE_CIDR=198.19.0.0/16
# The guest's disk is named for what it holds, so a change here builds a new one.
GUEST_PACKAGES=linux-image-cloud-amd64,containerd,crun,containernetworking-plugins,iptables,conntrack,busybox-static,mount,kmod
DISK=$TOOLS/guest/$(cksum <<<"$GUEST_PACKAGES" | cut -d ' ' -f 1).img
export PATH=$TOOLS/bin:$PATH KUBECONFIG=$STATE/kubeconfig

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
  if ! hash qemu-system-x86_64 mmdebstrap mke2fs ip busybox depmod openssl 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      qemu-system-x86 mmdebstrap e2fsprogs iproute2 busybox-static kmod openssl >/dev/null
  fi
  [[ -x $TOOLS/bin/crane ]] ||
    micromamba create -y -p "$TOOLS" -c conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 \
      kubernetes-helm=4.2.0 etcd coredns traefik=3.7.1 crane
}

# Unpacks Debian packages into the guest's disk; none of their scripts is run.
build_guest() {
  local root=$TOOLS/guest/root sources=/etc/apt/sources.list.d/debian.sources version
  [[ -e $sources ]] || sources=
  rm -rf "$TOOLS/guest" && mkdir -p "$TOOLS/guest/boot/bin"
  mmdebstrap --quiet --variant=extract --include="$GUEST_PACKAGES" bookworm "$root" ${sources:+"$sources"}
  version=$(ls "$root/lib/modules")
  depmod -b "$root" "$version"
  cp "$root/boot/vmlinuz-$version" "$TOOLS/guest/vmlinuz"
  cp "$root/bin/busybox" "$TOOLS/guest/boot/bin"
  modprobe -d "$root" -S "$version" --show-depends -a virtio_pci virtio_blk |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    { n=10; while read -r module; do cp "$module" "$TOOLS/guest/boot/$((n++)).ko"; done; }
  cp "$TOOLS"/bin/{kubelet,kube-proxy} "$root/usr/bin"
  mke2fs -q -t ext4 -d "$root" "$TOOLS/guest/disk.tmp" 16G >/dev/null
  mv "$TOOLS/guest/disk.tmp" "$DISK"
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

run() { ip netns exec "$NETNS" "$@"; }

start() {
  setsid ip netns exec "$NETNS" "$@" >>"$STATE/log/$1.log" 2>&1 </dev/null &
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

# The tag is set last: a node that pulls the image before it has its entrypoint keeps it so.
push() {
  local image=$HOST_IP:5000/$1 layer
  layer=$(mktemp)
  tar -C "$2" --owner 0 --group 0 -cf "$layer" .
  run crane --insecure append --oci-empty-base -f "$layer" -t "$image-layer" >/dev/null 2>&1
  run crane --insecure mutate "$image-layer" -t "$image" --set-platform linux/amd64 --entrypoint "$3" --env PATH=/bin >/dev/null 2>&1
  rm "$layer"
}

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
  rm -rf boot busybox
  cp -r "$TOOLS/guest/boot" boot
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
    -kernel "$TOOLS/guest/vmlinuz" -initrd initrd -append "console=ttyS0 quiet panic=-1 $fast" \
    -drive "file=$DISK,format=raw,if=virtio,snapshot=on" -device virtio-rng-pci \
    -nic tap,ifname=tap0,script=no,downscript=no,model=virtio-net-pci
  mkdir -p busybox/bin && cp "$(command -v busybox)" busybox/bin
  for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "busybox/bin/$applet"; done
  push pause:1 busybox /bin/sleep,2147483647
  push busybox:1 busybox /bin/sh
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
  run) exec ip netns exec "$NETNS" "${@:2}" ;;
  *) usage ;;
esac
