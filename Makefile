.DEFAULT_GOAL := help
.PHONY: help build demo test test-versions lint dist clean

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# The tests build the binary themselves, which Go's test cache cannot see.
GO_TEST = go test -race -count=1 -parallel 8 -timeout 20m

LINT_VERSION := v2.16.0
LINTER := bin/golangci-lint-$(LINT_VERSION)
LINT_TAGS := readers,deploy,soak
MODULES = $(dir $(shell find . -name node_modules -prune -o -name go.mod -print))

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/preheatd
	go build -ldflags "-X main.version=$(VERSION)" -o bin/preheatd ./cmd/preheatd

demo: build ## Show preheatd at work on throwaway servers
	@scripts/install-servers.sh postgres redis
	bin/preheatd demo

test: ## Run the tests on throwaway servers, with the race detector
	@scripts/install-servers.sh postgres redis pgbouncer cc faketime
	$(GO_TEST) ./...

test-versions: ## Run the tests on other server versions (needs micromamba)
	@scripts/install-servers.sh pgbouncer cc faketime
	scripts/on-versions.sh $(GO_TEST) ./...

lint: $(LINTER) ## Run go vet and golangci-lint
	@set -e; for module in $(MODULES); do \
		echo "lint $$module"; \
		go -C "$$module" vet -tags $(LINT_TAGS) ./...; \
		(cd "$$module" && "$(CURDIR)/$(LINTER)" run --config "$(CURDIR)/.golangci.yml" ./...); \
	done

$(LINTER):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

dist: ## Build release archives and their checksums in dist/
	scripts/dist.sh "$(VERSION)"

clean: ## Remove bin/ and dist/
	rm -rf bin dist

include $(wildcard mk/*.mk)
