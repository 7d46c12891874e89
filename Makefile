# Run `make help` for the targets.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

export VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/torpor/Chart.yaml)
# A plugin loads only into a host that was built with the same flags.
export GOFLAGS := -buildvcs=false -trimpath
export LDFLAGS := -s -w -X github.com/torpor/torpor/internal/process/command.version=$(VERSION)

CLUSTER := hack/cluster/cluster.sh
TOOLS := hack/tools.sh
# Where `make push` puts the image, as REPOSITORY or REPOSITORY:TAG. The plain manifest of `make dist` names it too.
IMAGE ?=
IMAGE_NAME := $(notdir $(IMAGE))
REPOSITORY := $(patsubst ./%,%,$(dir $(IMAGE)))$(firstword $(subst :, ,$(IMAGE_NAME)))
TAG := $(or $(word 2,$(subst :, ,$(IMAGE_NAME))),$(VERSION))
ARCHS ?= amd64 arm64
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
ARCHIVE := dist/torpor-$(VERSION)-image.tar
# The regular expressions of the tests to run, and of the cluster's tests to leave out.
RUN ?= .
SKIP ?=
CYCLES ?= 10000
SEEDS ?= 500
FIRST ?= 1
FUZZTIME ?= 1m
# These tests take one step at a time, and ten times as long with the race detector.
NO_RACE := /(simulation|test/make)$$
# The first two files have the scaler in their own process. The third uses the core that those leave idle.
export RACE_TESTS = $(shell grep -ho '^func Test[A-Za-z_]*' $(addprefix test/e2e/,scaler_test.go withdraw_test.go turns_test.go) | cut -c 6- | paste -sd '|')

.PHONY: help modules tidy build programs plugin test-plugins test-images rootfs image push dist reference images props deploy demo
.PHONY: test quick verify unit native race node e2e gitops upgrade fuzz versions soak twins fronts llama bench replay clean

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

# Whatever runs go needs this first. A make that another has started takes over its choice.
modules:
ifndef TORPOR_MODULES_CHOSEN
	@hack/modules.sh choose
endif
export TORPOR_MODULES_CHOSEN := true

tidy: modules ## Bring go.mod and go.sum up to date, with or without stand-ins
	hack/modules.sh tidy

programs: modules
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/torpor ./cmd/autoscaler ./cmd/dlx

plugin: modules
	go build -ldflags '-s -w' -buildmode=plugin -o bin/resourcescaler.so ./cmd/plugin

build: programs plugin ## Build the CLI, the autoscaler, the DLX and the plugin into bin/

test-plugins: plugin
	for name in tiny nameless mistyped; do go build -buildmode=plugin -o bin/test/$$name.so ./test/plugins/$$name; done
	go build -buildmode=plugin -gcflags=github.com/v3io/scaler-types=-l -o bin/test/mismatched.so ./test/plugins/tiny
	go build -o bin/test/host ./test/plugins/host

rootfs: modules ## Lay out the files of the Dockerfile's image, which loads plugins, in bin/rootfs
	go build -ldflags '$(LDFLAGS)' -o bin/image ./cmd/image
	hack/rootfs.sh bin/rootfs bin/image torpor autoscaler dlx
	CGO_ENABLED=0 go build -ldflags '-s -w' -o bin/rootfs/bin/placeholder ./cmd/placeholder

image: modules ## Build the image for ARCHS, as an OCI archive in dist/
	hack/image.sh bin/release torpor $(ARCHS)
	mkdir -p dist && tar -C bin/release --sort name --mtime @0 --owner 0 --group 0 --numeric-owner -cf $(ARCHIVE) oci-layout index.json blobs

push: ## Push that archive to IMAGE; CRANE_ARGS is passed on
	@test -n '$(IMAGE)' -a -e $(ARCHIVE) || { echo "run make image push IMAGE=REGISTRY/torpor" >&2; exit 2; }
	rm -rf bin/layout && mkdir -p bin/layout && tar -C bin/layout -xf $(ARCHIVE)
	$(TOOLS) crane $(CRANE_ARGS) push bin/layout $(REPOSITORY):$(TAG)

dist: image ## Build the CLI for PLATFORMS, the image, the chart, a plain manifest and checksums into dist/
	hack/dist.sh $(VERSION) '$(LDFLAGS)' $(or $(REPOSITORY),torpor) $(TAG) $(PLATFORMS)

reference: modules ## Write the generated parts of the docs
	go run ./hack/reference

images: programs
	for name in torpor sample; do hack/image.sh bin/images/$$name $$name; done

deploy: images ## Install Torpor on the local cluster; HELM_ARGS is passed on
	hack/push.sh torpor sample
	$(CLUSTER) run helm upgrade --install torpor charts/torpor --namespace torpor-system --create-namespace --wait --timeout 5m \
		--set image.repository=local.test/torpor --set-string image.tag="$$(<bin/images/torpor.tag)" $(HELM_ARGS)

demo: modules ## Watch an app sleep and wake on a local cluster
	@hack/demo.sh

test: modules ## Run quick, and the tests of the real node
	@hack/test.sh all

quick: modules ## Run the static checks, the unit tests and the native tier, which need no root
	@hack/test.sh quick

verify: modules ## Run the static checks
	unformatted=$$(gofmt -l .) && echo "$$unformatted" && test -z "$$unformatted"
	hack/modules.sh check
	go vet -tags cluster ./...
	GOWORK=off go -C test/flux vet .
	hack/lint.sh
	$(TOOLS) tsc --project internal/cli/ui
	$(TOOLS) shellcheck .ci/run hack/*.sh hack/cluster/cluster.sh
	$(TOOLS) helm lint --strict charts/torpor
	$(TOOLS) helm lint --strict charts/torpor --set clusterWide=false,clusterObjects=false
	$(TOOLS) helm lint --strict charts/torpor --set 'monitoring.podMonitor=true,monitoring.alerts=true,monitoring.dashboard=true' \
		--set 'ui.enabled=true,savings.prices.cpu=0.03,savings.readers[0]=staff,networkPolicy.enabled=true,dlx.waitingPage=page,kinds[0].name=rollouts.argoproj.io'
	! $(TOOLS) helm lint charts/torpor --set settle=10 >/dev/null 2>&1
	$(TOOLS) helm template charts/torpor --set dlx.resources.requests.memory=900M | grep -F '"limits":{"memory":"1Gi"}' >/dev/null
	$(TOOLS) helm template charts/torpor --set dlx.resources.requests.memory=1.5Gi | grep -F 'resources: {"requests":{"cpu":"50m","memory":"1.5Gi"}}' >/dev/null
	$$(hack/debian.sh promtool) check rules charts/torpor/files/alerts.yaml
	$$(hack/debian.sh promtool) test rules test/alerts/alerts_test.yaml
	go run ./hack/reference -check

unit: modules ## Run the tests that need no cluster
	GORACE=atexit_sleep_ms=0 go test -race -run '$(RUN)' $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -Ev '$(NO_RACE)')
	go test -run '$(RUN)' $$(go list ./... | grep -E '$(NO_RACE)')

# What the tests in test/e2e need, on any tier. Linking and compressing keep only one core busy, so two makes share the work.
props: modules
	$(MAKE) --no-print-directory images & trap wait EXIT; $(MAKE) --no-print-directory test-plugins test-images bin/gateway-api; wait $$!

test-images: modules
	for name in busybox commandless redis postgres etcd haproxy; do hack/image.sh bin/images/$$name $$name; done

bin/gateway-api:
	module=$$(GOWORK=off go -C / mod download -json sigs.k8s.io/gateway-api@v1.5.1 | sed -n 's/.*"Dir": "\(.*\)",/\1/p') && \
		install -D -m 644 -t $@ "$$module"/config/crd/standard/gateway.networking.k8s.io_{gatewayclasses,gateways,httproutes,grpcroutes,tlsroutes,referencegrants,backendtlspolicies}.yaml

native: props ## Run the cluster's tests on fake nodes
	hack/e2e.sh native '' -test.run '$(RUN)' -test.skip '$(SKIP)'

race: props ## Run those whose own process has the scaler, and those of turns, with the race detector
	hack/e2e.sh native -race -one-install -test.run '$(RACE_TESTS)'

node: override RUN = ^Test(Kubelet|Node)_
node: override E2E_FLAGS = -one-install
node: e2e ## Run those that need a real node, or are worth one

e2e: props ## Run the cluster's tests on the real node, or on your own cluster
	hack/push.sh torpor sample busybox commandless redis postgres
	hack/e2e.sh real -race $(E2E_FLAGS) -test.run '$(RUN)' -test.skip '$(SKIP)'

gitops: props ## Run the tests with the real Argo CD, and with Flux's library, on fake nodes
	GOWORK=off go -C test/flux build -o ../../bin/flux .
	E2E_ARGOCD=$$($(TOOLS) --path argocd) hack/e2e.sh native '' -test.run '^TestGitOps_$(if $(filter .,$(RUN)),,$(RUN))'

upgrade: props ## Upgrade the last release to this one under traffic, on fake nodes
	hack/image.sh bin/images/last last
	hack/e2e.sh native '' -one-install -test.run '^TestLastRelease'

fuzz: modules ## Fuzz each parser for FUZZTIME, under a cap on each input's time and memory
	hack/fuzz.sh $(FUZZTIME) '$(RUN)'

versions: props ## Run the native tier on the Kubernetes versions in KUBERNETES, or on 1.30 and 1.32
	for version in $(or $(KUBERNETES),1.30 1.32); do KUBERNETES=$$version hack/e2e.sh native '' -test.run '$(RUN)' -test.skip '$(SKIP)'; done

soak: props ## Run CYCLES of sleep and wake under traffic on fake nodes, while Torpor restarts and the API server fails
	hack/e2e.sh native '' -test.run '^TestSoak$$' -test.timeout 4h -cycles $(CYCLES)

twins: props ## Compare an enrolled app with a twin that is not, for SEEDS seeds from FIRST on, on fake nodes
	hack/e2e.sh native '' -test.run '^TestNative_TwinsDoNotDiffer$$' -test.timeout 4h -twin-seeds $(SEEDS) -twin-first $(FIRST)

fronts: props ## Run 20 cycles behind each kind of load balancer, policy and sidecar, with lags of 3 minutes, on fake nodes
	hack/e2e.sh native '' -one-install -test.run '^TestNative_Front' -front-cycles 20 -front-lag 3m

llama: props ## Run the recipe of five models with the real llama.cpp, on fake nodes and then on the real one
	hack/image.sh bin/images/llama llama
	hack/e2e.sh native '' -one-install -test.run '^TestLlama'
	hack/push.sh torpor llama
	hack/e2e.sh real '' -one-install -test.run '^TestLlamaFirstToken'

bench: programs ## Measure Torpor beside its baselines; this replaces the local cluster
	@hack/bench.sh '$(RUN)'

replay: modules ## Compare a timeout with torpor/keep-warm on the trace of use in TRACE; ARGS is passed on
	@go run ./hack/replay "$${TRACE:?give the file of a trace as TRACE}" $(ARGS)

clean: ## Stop the local cluster, and remove what was built
	$(CLUSTER) down
	rm -rf bin dist
