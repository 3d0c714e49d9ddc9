version: "2"
run:
  build-tags: [cuda]
linters:
  default: standard
  enable: [errorlint, misspell, unconvert]
formatters:
  enable: [gofmt]
