DEPLOY_TOOLS := $(CURDIR)/bin/deploy-tools

.PHONY: test-deploy
test-deploy: $(DEPLOY_TOOLS)/installed ## Test deploy/ and the status page on real programs (needs micromamba)
	@scripts/install-servers.sh postgres redis
	@command -v promtool >/dev/null && command -v prometheus >/dev/null || scripts/apt-install.sh prometheus
	@command -v chromium >/dev/null || scripts/apt-install.sh chromium
	PATH="$(DEPLOY_TOOLS)/bin:$$PATH" go test -count=1 -parallel 8 -tags deploy ./itest/deploy/

$(DEPLOY_TOOLS)/installed:
	@command -v micromamba >/dev/null || { echo "micromamba is not installed; see https://mamba.readthedocs.io" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(DEPLOY_TOOLS)" --override-channels --channel conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd docker-compose
	touch "$@"
