TOOL := go tool -modfile=tools/go.mod
PACKAGES ?= ./...
TESTFLAGS ?=
BENCH ?= Gauges|Load|Operations|Large
DOCKER ?= docker
TEST := go test -race -timeout 20m $(TESTFLAGS)
ENGINE_ANSWERS := $(DOCKER) version >/dev/null 2>&1
SANDBOX_IMAGE := $(DOCKER) build --quiet --file sandbox.Dockerfile --build-arg NODE_IMAGE --tag sark-sandbox:test .

.DEFAULT_GOAL := help
.PHONY: help build demo test integration bench figures lint generate drift

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/sark, a static binary
	CGO_ENABLED=0 go build -o bin/sark ./cmd/sark

demo: ## Run two turns of one thread in a sandbox, with no account
	@scripts/setup.sh run
	@$(MAKE) --no-print-directory build
	@scripts/demo.sh bin/sark

test: ## Run the tests with the race detector (narrow with PACKAGES= and TESTFLAGS=)
	@scripts/setup.sh test
	$(TEST) $(PACKAGES)
ifeq ($(PACKAGES),./...)
	@if $(ENGINE_ANSWERS); then $(TEST) -tags integration ./internal/integration; \
	else echo "No Docker engine answers, so the testcontainers suite in internal/integration did not run."; fi
endif

integration: ## Run the testcontainers suite, and the tests of Docker sandboxes and Compose
	@$(ENGINE_ANSWERS) || { echo "No Docker engine answers, and these tests need one: see CONTRIBUTING.md." >&2; exit 1; }
	@scripts/setup.sh test
	$(SANDBOX_IMAGE)
	$(TEST) -count=1 -tags integration ./box/docker ./internal/integration/...

bench: ## Measure speed and size, on a quiet machine (narrow with BENCH=Gauges/cold)
	@scripts/setup.sh run
	@mkdir -p bin
	@if $(ENGINE_ANSWERS); then $(SANDBOX_IMAGE) || exit; export BENCH_IMAGE=sark-sandbox:test; \
	else echo "No Docker engine answers, so Docker sandboxes are not measured."; fi; \
	go test -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./internal/bench ./box/selfhost 2>&1 | tee bin/bench.txt
	@go run ./internal/bench/figures $(PAGE) <bin/bench.txt

figures: PAGE := docs/figures.md
figures: bench ## Run make bench, and write its results into docs/figures.md

lint: ## Run go vet and golangci-lint
	go vet -tags integration $(PACKAGES)
	$(TOOL) golangci-lint run --allow-serial-runners $(PACKAGES)

generate: ## Regenerate the queries, openapi.yaml and the API client
	$(TOOL) sqlc generate
	spec="$$(go run ./cmd/sark openapi)" && printf '%s\n' "$$spec" > openapi.yaml
	$(TOOL) oapi-codegen -config httpapi/client/config.yaml openapi.yaml

drift: ## Fail if generated files or go.mod are out of date
	go mod tidy -diff
	go -C tools mod tidy -diff
	@scripts/unchanged-by.sh $(MAKE) generate

.PHONY: chaos
chaos: ## Break three replicas in every way, count the damage and time their recovery (SEED= varies it)
	@scripts/setup.sh run
	go test -count=1 -timeout 60m -v $(TESTFLAGS) ./internal/chaos -full -seed $(or $(SEED),1)
