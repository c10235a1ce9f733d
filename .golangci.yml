version: "2"

run:
  build-tags: [readers, deploy, soak]
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
  exclusions:
    paths: [node_modules]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, revive, unconvert, unparam]
  exclusions:
    paths: [node_modules]
  settings:
    revive:
      enable-default-rules: true
      rules:
        - {name: exported, disabled: true}
        - {name: package-comments, disabled: true}
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
    # Imports go down the list of layers in README.md. Each rule names a layer, and denies it to all below.
    depguard:
      rules:
        product:
          files: ["!$test", "!${base-path}/itest/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/itest, desc: it is for tests only}
            - {pkg: testing$, desc: it is for tests only}
        demo:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/demo}]
        status:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/status}]
        ops:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/ops}]
        scheduler:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/scheduler}]
        rebuild:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/rebuild}]
        client:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{client,internal/demo}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/client}]
        hotkeys:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/hotkeys}, {pkg: github.com/preheatd/preheatd/migrations}]
        load:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/load}]
        policy:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load,internal/policy}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/policy}]
        format:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load,internal/policy,internal/format}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/format}]
        casscript:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load,internal/policy,internal/format,casscript}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/casscript}]
        coord:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load,internal/policy,internal/format,casscript,internal/coord}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/coord}]
        connect:
          files: ["!$test", "!${base-path}/itest/**", "!${base-path}/{cmd,internal/demo,internal/status,internal/ops,scheduler,rebuild,client,hotkeys,migrations,internal/load,internal/policy,internal/format,casscript,internal/coord,internal/connect}/**"]
          deny: [{pkg: github.com/preheatd/preheatd/internal/connect}]
        read-side:
          files: ["!$test", "${base-path}/{client,internal/policy,internal/format,casscript}/**"]
          deny:
            - {pkg: github.com/jackc, desc: applications link this package without Postgres}
            - {pkg: github.com/preheatd/preheatd/hotkeys, desc: applications link this package without Postgres}
            - {pkg: github.com/preheatd/preheatd/internal/load, desc: applications link this package without Postgres}
            - {pkg: github.com/preheatd/preheatd/internal/coord, desc: the client takes no part in elections}
        pure:
          files: ["!$test", "${base-path}/internal/{policy,format}/**"]
          deny:
            - {pkg: github.com/redis, desc: it does no I/O}
            - {pkg: context$, desc: it does no I/O}
        ticks:
          files: ["!$test", "!${base-path}/scheduler/**"]
          deny: [{pkg: github.com/go-co-op/gocron, desc: ticks belong to scheduler}]
