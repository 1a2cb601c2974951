# docs/development.md describes these targets. Each installs the packages that it needs, and skips what is already done.

PREFIX ?= /usr/local
PROGRAMS := $(patsubst cmd/%,bin/%,$(wildcard cmd/hutch*))
TAGS := osusergo,netgo
COMMIT := $(shell git rev-parse HEAD 2>/dev/null)
BUILD := go build -tags $(TAGS) -trimpath -ldflags '-X github.com/hutch/hutch/cmd/internal/cli.commit=$(COMMIT)'

# Go always runs as the caller, and only what it has built runs as root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI,HUTCH_STRESS,HUTCH_DEBIAN_MIRROR,HUTCH_DEBIAN_SECURITY_MIRROR,HUTCH_DEBIAN_KEYRING,http_proxy,https_proxy,no_proxy env "PATH=$(PATH)")
TEST := HUTCH_TEST_BINARY=$(CURDIR)/bin/hutch
GO_TEST := go test -tags $(TAGS) -trimpath -exec '$(AS_ROOT) env $(TEST)'

# The tests and the benchmarks keep their images apart from those that people use. polyglot brings all the others.
IMAGES ?= polyglot
CACHED_HUTCH := $(AS_ROOT) sh -c 'HUTCH_HOME=$${XDG_CACHE_HOME:-$$HOME/.cache}/hutch-test exec bin/hutch "$$@"' hutch

.PHONY: build $(PROGRAMS) run images test test-go test-names test-race test-python test-vm test-quick test-hosts cross stress bench lint tree install dist clean
.NOTPARALLEL:

build: $(PROGRAMS)

$(PROGRAMS):
	@scripts/setup build
	$(BUILD) -o $@ ./cmd/$(@F)

run: bin/hutch
	@scripts/setup run
	$(AS_ROOT) bin/hutch image build python
	$(AS_ROOT) bin/hutch run scripts/hello.py

images: bin/hutch
	@scripts/setup run
	@$(CACHED_HUTCH) image build $(IMAGES)

test: test-go test-names test-race test-python test-vm

test-go: build images
	@scripts/setup test
	$(GO_TEST) -count=1 -timeout=40m ./...

test-names: build
	@scripts/setup test
	go run -tags $(TAGS) -trimpath ./scripts/released

# These tests have the most goroutines at work. Each fails if any process of its home, a supervisor too, reports a race.
RACED := ^Test(Live(Proc|Pause|Term|For|Roll)|Process|APut|SessionLife|SessionPut|SessionLogs|WhatHappens|ASlowReader|Batch|NetworkOf|NetworkBy|Secret(ThatIsE|Lets|SetLater)|Streams|StatusCancelled|MCPCancel|ThePlainForm|Linger(Takes|Passes|ServesCalls)|Serve(Loses|Ports|Drains|LimitsReq))|^TestCases$$/^(sessions|batch)$$

test-race: images
	@scripts/setup test
	$(BUILD) -race -o bin/race/ ./cmd/hutch ./cmd/hutch-mcp ./cmd/hutch-serve
	$(GO_TEST) -race $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./runtime/... ./rootfs/... ./cmd/...)
	$(subst bin/hutch,bin/race/hutch,$(GO_TEST)) -count=1 -run '$(RACED)' ./integration

test-python: images
	$(if $(wildcard clients/python/check),$(AS_ROOT) clients/python/check)

test-vm: IMAGES = base python
test-vm: images bin/hutch-serve
	@scripts/setup vm
	go test -tags $(TAGS) -trimpath -c -o bin/integration.test ./integration
	$(AS_ROOT) scripts/vm/test $(VM)

# For a first look at a machine: the core of the integration tests, with two small images and no VM.
QUICK := ^Test(Doctor|Isolation$$|IsolationOfMounts|Limit|Status|Cleanup|FilesInAResult|Inputs|SessionLife|LiveRollback)|^TestCases$$/^(run|files|batch)$$

test-quick: IMAGES = base python
test-quick: images
	$(GO_TEST) -count=1 -timeout=20m -run '$(QUICK)' ./integration

# The hosts that are too slow for CI. Each of the SETTINGS has a script of its own.
SETTINGS := container apparmor power-cuts
HOSTS ?= 5.10-root 5.10-plain 5.10-upgrade arm64-root arm64-user $(SETTINGS)

test-hosts: IMAGES = base python
test-hosts: images bin/hutch-serve
	@scripts/setup vm hosts
	go test -tags $(TAGS) -trimpath -c -o bin/integration.test ./integration
ifneq ($(filter arm64-%,$(HOSTS)),)
	scripts/cross arm64 $(BUILD) -o bin/arm64/ ./cmd/hutch ./cmd/hutch-serve
	scripts/cross arm64 go test -tags $(TAGS) -trimpath -c -o bin/arm64/integration.test ./integration
endif
	$(if $(filter-out $(SETTINGS),$(HOSTS)),$(AS_ROOT) scripts/vm/test $(filter-out $(SETTINGS),$(HOSTS)))
	$(if $(filter apparmor,$(HOSTS)),$(MAKE) dist ARCHITECTURES=amd64)
	for setting in $(filter $(SETTINGS),$(HOSTS)); do $(AS_ROOT) scripts/vm/$$setting || exit; done

stress: images
	HUTCH_STRESS=full $(GO_TEST) -count=1 -timeout=3h -v -run '^Test(Fault|LiveProperty)' ./integration

bench: build images
	@scripts/setup bench
	$(BUILD) -o bin/bench ./scripts/bench
	$(AS_ROOT) env $(TEST) bin/bench $(if $(CORPUS),-corpus $(CORPUS)) $(BENCH)

cross:
	@scripts/setup build
	scripts/cross arm64 go list -tags $(TAGS) -export ./... >/dev/null

lint:
	@scripts/setup build lint
	scripts/lint

# dist/tree holds what is installed, laid out as it is below a prefix.
tree: build
	scripts/package tree

install: tree
	scripts/package install '$(DESTDIR)$(PREFIX)'

ARCHITECTURES ?= amd64 arm64

dist: tree
	for architecture in $(ARCHITECTURES); do scripts/cross $$architecture $(BUILD) -o bin/$$architecture/ $(PROGRAMS:bin/%=./cmd/%) || exit; done
	scripts/package archives $(ARCHITECTURES)

clean:
	rm -rf bin dist
