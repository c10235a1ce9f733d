.PHONY: soak test-mutants

soak: ## Run the history test for a million operations and a hundred faults
	@scripts/install-servers.sh postgres redis
	go test -count=1 -tags soak -timeout 2h -v -run '^TestSoak$$' ./itest/history/

test-mutants: ## Show that the race tests notice a broken swap, and the soak a leak
	@scripts/install-servers.sh postgres redis
	go test -count=1 -tags soak -timeout 20m -v -run '^(TestRacesFailOnMutants|TestLeakIsToldFromChangeOfRole)$$' ./itest/history/
