TOOL := go tool -modfile=tools/go.mod
PACKAGES ?= ./...
TESTFLAGS ?=

.DEFAULT_GOAL := help
.PHONY: help build demo test lint generate drift

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/sark, a static binary
	CGO_ENABLED=0 go build -o bin/sark ./cmd/sark

demo: ## Run two turns of one thread in a sandbox, with no account
	@scripts/setup.sh run
	@$(MAKE) --no-print-directory build
	@scripts/demo.sh bin/sark

test: ## Run the tests with the race detector (narrow with PACKAGES= and TESTFLAGS=)
	@scripts/setup.sh test
	go test -race -timeout 20m $(TESTFLAGS) $(PACKAGES)

lint: ## Run go vet and golangci-lint
	go vet $(PACKAGES)
	$(TOOL) golangci-lint run --allow-serial-runners $(PACKAGES)

generate: ## Regenerate the queries, openapi.yaml and the API client
	$(TOOL) sqlc generate
	spec="$$(go run ./cmd/sark openapi)" && printf '%s\n' "$$spec" > openapi.yaml
	$(TOOL) oapi-codegen -config httpapi/client/config.yaml openapi.yaml

drift: ## Fail if generated files or go.mod are out of date
	go mod tidy -diff
	go -C tools mod tidy -diff
	@scripts/unchanged-by.sh $(MAKE) generate
