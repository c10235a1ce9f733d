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
    # Imports go one way: cmd → scheduler → rebuild → hotkeys, casscript, envelope,
    # and client → casscript, envelope.
    depguard:
      rules:
        product:
          files: ["!$test", "!${base-path}/itest/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/itest/rig, desc: it is for tests only}
            - {pkg: testing$, desc: it is for tests only}
        below-scheduler:
          files: ["!$test", "${base-path}/rebuild/**", "${base-path}/hotkeys/**", "${base-path}/casscript/**", "${base-path}/internal/format/**", "${base-path}/client/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/scheduler, desc: imports go one way}
            - {pkg: github.com/go-co-op/gocron, desc: ticks belong to scheduler}
        below-rebuild:
          files: ["!$test", "${base-path}/hotkeys/**", "${base-path}/casscript/**", "${base-path}/internal/format/**", "${base-path}/client/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/rebuild, desc: imports go one way}
        read-side:
          files: ["!$test", "${base-path}/casscript/**", "${base-path}/internal/format/**", "${base-path}/client/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/hotkeys, desc: applications link this package without Postgres}
            - {pkg: github.com/jackc, desc: applications link this package without Postgres}
        formats:
          files: ["!$test", "${base-path}/internal/format/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/casscript, desc: envelope is pure functions}
            - {pkg: github.com/redis, desc: envelope is pure functions}
            - {pkg: github.com/bsm/redislock, desc: envelope is pure functions}
        not-the-client:
          files: ["!$test", "${base-path}/scheduler/**", "${base-path}/rebuild/**", "${base-path}/hotkeys/**", "${base-path}/casscript/**", "${base-path}/internal/format/**"]
          deny:
            - {pkg: github.com/preheatd/preheatd/client, desc: imports go one way}
