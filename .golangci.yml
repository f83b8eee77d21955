version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, usetesting]
  settings:
    usetesting:
      os-mkdir-temp: false # tests choose the file system
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unused-parameter
        - name: indent-error-flow
        - name: error-strings
  exclusions:
    rules:
      # A test that depends on a Close checks it.
      - path: _test\.go
        linters: [errcheck]
        text: "Close"
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/caslfs/flatfs]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
