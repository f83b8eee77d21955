MODULES := . dropin kubo interop
BIN := $(CURDIR)/bin
HELIA := conformance/adapters/helia
GOTESTSUM := go run gotest.tools/gotestsum@v1.13.0
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
PLATFORMS := darwin/arm64 windows/amd64 freebsd/amd64 linux/arm
BENCH ?= .
FUZZTIME ?= 10s

each_module = for module in $(MODULES); do (cd $$module && $(1)) || exit 1; done

export CASLFS_TEST_STOCK_IPFS := $(BIN)/ipfs-stock
export CASLFS_TEST_OUR_IPFS := $(BIN)/ipfs
export CASLFS_TEST_WEED ?= $(shell command -v weed)
export CASLFS_TEST_RCLONE ?= $(shell command -v rclone)

.PHONY: test race fuzz lint cross bench casl kubo stock helia with-s3

# Needs only Go. Each module ends with a list of the tests it left out, and why.
test: kubo stock helia with-s3
	@$(BIN)/with-s3 sh -c '$(call each_module,$(GOTESTSUM) -- -count=1 -timeout=30m ./...)'

# Needs a C compiler, as Go's race detector does.
race: kubo stock helia with-s3
	$(BIN)/with-s3 $(GOTESTSUM) -- -race -short -count=1 -timeout=30m ./...

fuzz:
	@for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit 1; done; done

lint:
	GOBIN=$(BIN) go install $(GOLANGCI_LINT)
	@$(call each_module,go build ./... && go vet ./... && $(BIN)/golangci-lint run ./...)

cross:
	@for platform in $(PLATFORMS); do echo "vet for $$platform"; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet ./... || exit 1; done

# Needs Linux and root. Rewrites the tables and the chart of docs/performance.md. A part
# does that only once a whole run has left its samples.
SAMPLES := $(if $(filter .,$(BENCH)),$(BIN)/bench.json,$(wildcard $(BIN)/bench.json))
bench: kubo stock
	cd interop && CASLFS_BENCH_RESULTS=$(SAMPLES) go test -run '^$$' -bench '$(BENCH)' -benchtime=1x -timeout=3h ./bench

casl:
	go build -o $(BIN)/casl ./cmd/casl

kubo:
	cd kubo && go build -o $(BIN)/ipfs ./cmd/ipfs

# Runs a command beside one SeaweedFS server on loopback, or says that a fake stands in.
with-s3:
	go build -o $(BIN)/with-s3 ./internal/testkit/s3test/cmd/with-s3

stock:
	cd interop && go build -o $(BIN)/ipfs-stock ./cmd/ipfs-stock

helia:
	@if ! command -v npm >/dev/null; then echo "npm is not installed: the tests against Helia are left out."; \
	elif [ ! -d $(HELIA)/node_modules ]; then npm ci --ignore-scripts --no-audit --no-fund --prefix $(HELIA); fi
