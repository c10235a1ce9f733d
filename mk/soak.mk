.PHONY: soak test-mutants

soak: ## Run the history test for a million operations and a hundred faults; HISTORY_SEED=n repeats one
	@scripts/install-servers.sh postgres redis
	go test -count=1 -tags soak -timeout 2h -v -run '^TestSoak$$' ./itest/history/

test-mutants: ## Show that the race tests fail when the comparison is taken out
	@scripts/install-servers.sh postgres redis
	go test -count=1 -tags soak -timeout 20m -v -run '^TestRacesFailWithoutComparison$$' ./itest/history/
