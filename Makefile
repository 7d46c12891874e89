# Run `make help` for the targets.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/torpor/Chart.yaml)
# A plugin loads only into a host that was built with the same flags.
export GOFLAGS := -buildvcs=false -trimpath
LDFLAGS := -s -w -X github.com/torpor/torpor/internal/command.version=$(VERSION)

CLUSTER := hack/cluster/cluster.sh
TOOLS := hack/tools.sh
# The regular expression of the tests to run.
RUN ?= .

.PHONY: help build programs plugin test-plugins rootfs images props deploy demo test verify unit e2e soak bench clean

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 10

programs:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/torpor ./cmd/autoscaler ./cmd/dlx

plugin:
	go build -ldflags '-s -w' -buildmode=plugin -o bin/resourcescaler.so ./cmd/plugin

build: programs plugin ## Build the CLI, the autoscaler, the DLX and the plugin into bin/

test-plugins: plugin
	for name in tiny nameless mistyped; do go build -buildmode=plugin -o bin/test/$$name.so ./test/plugins/$$name; done
	go build -buildmode=plugin -gcflags=github.com/v3io/scaler-types=-l -o bin/test/mismatched.so ./test/plugins/tiny
	go build -o bin/test/host ./test/plugins/host

rootfs: ## Lay out the image's files in bin/rootfs
	go build -ldflags '$(LDFLAGS)' -o bin/image ./cmd/image
	hack/rootfs.sh bin/rootfs bin/image torpor autoscaler dlx

images: programs rootfs
	go build -ldflags '-s -w' -o bin/sample ./test/sample/cmd
	hack/rootfs.sh bin/sample-rootfs bin/sample
	$(CLUSTER) up
	hack/push.sh torpor bin/rootfs /bin/torpor >bin/torpor.tag
	hack/push.sh sample bin/sample-rootfs /bin/sample >bin/sample.tag

deploy: images ## Install Torpor on the local cluster; HELM_ARGS is passed on
	$(CLUSTER) run helm upgrade --install torpor charts/torpor --namespace torpor-system --create-namespace --wait --timeout 5m \
		--set image.repository=local.test/torpor --set-string image.tag="$$(<bin/torpor.tag)" $(HELM_ARGS)

demo: ## Watch an app sleep and wake on a local cluster
	@hack/demo.sh

test: ## Run every check and test
	hack/test.sh

verify: ## Run the static checks
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go mod tidy -diff
	go vet -tags cluster ./...
	$(TOOLS) golangci-lint run
	$(TOOLS) shellcheck .ci/run hack/*.sh hack/cluster/cluster.sh
	$(TOOLS) helm lint --strict charts/torpor
	$(TOOLS) helm lint --strict charts/torpor --set clusterWide=false,clusterObjects=false

unit: ## Run the tests that need no cluster
	go test -race -run '$(RUN)' ./...

# What only the tests need. An image's tag is its content's, so a second push costs little.
props: images
	hack/apt.sh chromium
	hack/rootfs.sh bin/redis-rootfs "$$($(TOOLS) which redis-server)"
	hack/push.sh redis bin/redis-rootfs /bin/redis-server >bin/redis.tag

e2e: props ## Run the tests that need the local cluster
	hack/e2e.sh -test.run '$(RUN)' -test.skip '^TestSoak'

soak: images ## Run 100 cycles of sleep and wake under traffic, while Torpor restarts
	hack/e2e.sh -test.run '^TestSoak' -test.timeout 60m

bench: programs ## Measure Torpor beside its baselines; this replaces the local cluster
	@hack/bench.sh '$(RUN)'

clean: ## Stop the local cluster, and remove what was built
	$(CLUSTER) down
	rm -rf bin dist
