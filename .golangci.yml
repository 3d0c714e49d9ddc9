version: "2"
run:
  build-tags: [cuda]
linters:
  default: standard
  enable: [errorlint, exhaustive, misspell, unconvert]
  settings:
    exhaustive:
      # A default does not excuse a missing case, so a new operation or dtype is reported wherever it must be handled.
      default-signifies-exhaustive: false
  exclusions:
    rules:
      - path: _test\.go
        linters: [exhaustive]
formatters:
  enable: [gofmt]
