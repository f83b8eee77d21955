# `make test` needs only Go, and says what it had to leave out.
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */go.mod))
BIN := $(CURDIR)/bin

export CASLFS_TEST_STOCK_IPFS := $(BIN)/ipfs-stock

.PHONY: test stock
test: stock
	@for module in $(MODULES); do (cd $$module && go test ./...) || exit 1; done

stock:
	cd interop && go build -o $(BIN)/ipfs-stock ./cmd/ipfs-stock
