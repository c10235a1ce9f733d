# The benchmarks are a module of their own, so that users do not download the rivals.
BENCH ?= .

.PHONY: bench
bench: ## Run the benchmarks; BENCH=regexp chooses some
	cd itest/bench && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h
