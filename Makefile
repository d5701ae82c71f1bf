# CONTRIBUTING.md describes these targets.

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/yarnctl/tools
LINT_VERSION := 2.12.2
LINTER := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# The tag keeps a second JSON library, of 2 MB, out of the binary. The AWS SDK is 0.7 MB smaller without inlining.
GO_BUILD := CGO_ENABLED=0 go build -tags arrow_json_stdlib,noasm -gcflags='github.com/aws/...=-l' -trimpath -ldflags='-s -w'
CLUSTER := bin/testcluster
SANDBOX := $(CURDIR)/.sandbox
FUZZTIME := 10s

# The suites would compete for memory and for daemons.
.NOTPARALLEL:
.PHONY: build dist generate tools packages lint lint-python unit size portable test-quick test test-shared test-private test-long test-slow test-all \
	bench bench-scale fuzz sandbox sandbox-down clusters clusters-down $(CLUSTER)

build:
	$(GO_BUILD) -o bin/yarnctl ./cmd/yarnctl

dist:
	scripts/dist env $(GO_BUILD)

generate:
	go generate ./proto ./spec ./python/specgen

tools: packages $(LINTER)

packages:
	scripts/install-packages jdk maven kdc python archivers cc

$(LINTER):
	scripts/install-linter $(LINT_VERSION) $(TOOLS)/golangci-lint-$(LINT_VERSION)

$(CLUSTER):
	go build -o $@ ./internal/testing/testcluster/cmd/testcluster

lint: $(LINTER)
	$(LINTER) run --allow-serial-runners ./...

lint-python:
	bin=$$(scripts/python-tools) && "$$bin/ruff" check . && "$$bin/mypy"

unit:
	CGO_ENABLED=1 go test -race -count=1 ./...

size:
	PLATFORMS=linux/amd64 scripts/check-binaries env $(GO_BUILD)

portable:
	scripts/check-binaries env $(GO_BUILD)

# Go's cache of results cannot see the binary that the end-to-end tests build, so they always run. They take longest, so they start first.
test-quick:
	scripts/install-packages kdc python archivers cc
	go test -count=1 ./internal/testing/e2e ./...

test: tools build size lint lint-python unit test-shared test-private

test-shared: packages $(CLUSTER)
	$(CLUSTER) with scripts/test-tag cluster ''

test-private: packages
	scripts/test-tag private cluster

test-all: test portable test-long test-slow

test-long: packages $(CLUSTER)
	$(CLUSTER) with scripts/test-tag long cluster

test-slow: packages
	scripts/install-packages kcm faketime network chromium
	scripts/test-tag slow cluster,private

bench: build packages bench-scale
	python3 -m venv '$(TOOLS)/bench'
	'$(TOOLS)/bench/bin/pip' install --quiet skein==0.8.2 pyspark==4.0.1
	PYTHONPATH='$(CURDIR)/python' go run ./bench -python '$(TOOLS)/bench/bin/python' $(BENCHFLAGS)

bench-scale:
	@echo 'The real master, with a simulated scheduler and simulated agents:'
	go test -run '^$$' -bench Scale -benchtime 1x -timeout 60m ./am

fuzz:
	scripts/fuzz $(FUZZTIME)

sandbox: $(CLUSTER)
	scripts/install-packages jdk maven $(if $(KERBEROS),kdc)
	$(CLUSTER) up -nodes 2 -kerberos '$(KERBEROS)' '$(SANDBOX)/cluster'

sandbox-down: $(CLUSTER)
	$(CLUSTER) down '$(SANDBOX)/cluster'

clusters: packages $(CLUSTER)
	$(CLUSTER) shared '$(SANDBOX)'
	@echo "export YARNCTL_TEST_CLUSTERS='$(SANDBOX)'"

clusters-down: $(CLUSTER)
	$(CLUSTER) down '$(SANDBOX)/simple'
	$(CLUSTER) down '$(SANDBOX)/kerberos'
