version: "2"
run:
  build-tags: [cluster]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, exhaustive, gosec, lll, misspell, nilerr, noctx, nolintlint, revive, unconvert, usetesting]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: cmd, then dlx and internal/cli, then resourcescaler, then the rest.
      rules:
        below-the-commands:
          files: ["!**/cmd/**", "!**/internal/cli/**", "!**/dlx/**", "!**/test/**", "!**/hack/**", "!$test"]
          deny:
            - {pkg: github.com/torpor/torpor/dlx, desc: only the commands use the DLX}
            - {pkg: github.com/torpor/torpor/internal/cli, desc: only the commands use the CLI}
            - {pkg: github.com/torpor/torpor/resourcescaler, desc: only the commands use the scaler}
        # The CLI must build where these cannot be downloaded.
        nuclio-errors:
          files: ["!**/resourcescaler/**", "!**/pkg/autoscaler/**", "!**/cmd/plugin/**"]
          deny:
            - {pkg: github.com/nuclio/errors, desc: "it belongs to the scaler, the plugin and their host"}
        nuclio-zap:
          files: ["!**/internal/process/logs/jsonlog/jsonlog.go"]
          deny:
            - {pkg: github.com/nuclio/zap, desc: use jsonlog.New}
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # A test's table reads best with one case to a line.
      - {path: "_test\\.go$|^test/|^hack/", linters: [lll]}
      # The tests run the programs that they have built, and read their files.
      - {path: test/(e2e|bench)/, linters: [gosec], text: "G70[23]"}
      - {path: test/native/, linters: [gosec], text: "G(122|204|702)"}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
