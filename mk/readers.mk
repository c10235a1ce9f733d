READERS_NODE := itest/readers/node

.PHONY: test-readers
test-readers: $(READERS_NODE)/node_modules/.package-lock.json ## Have Jackson, keyv and cachified read what preheatd writes
	@scripts/install-servers.sh redis
	@command -v javac >/dev/null || scripts/apt-install.sh default-jdk-headless
	@[ -n "$${JACKSON_CLASSPATH:-}" ] || [ -e /usr/share/java/jackson-databind.jar ] || scripts/apt-install.sh libjackson2-databind-java
	go test -count=1 -tags readers ./itest/readers/

$(READERS_NODE)/node_modules/.package-lock.json: $(READERS_NODE)/package-lock.json
	@command -v npm >/dev/null || scripts/apt-install.sh nodejs npm
	cd $(READERS_NODE) && npm ci --ignore-scripts --no-audit --no-fund
