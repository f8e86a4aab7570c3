version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - testifylint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        domain-stands-alone:
          files: ["**/domain/*.go", "!$test"]
          deny:
            - pkg: github.com/sark/sark
              desc: domain imports nothing of ours
        jobs-know-no-door:
          files: ["**/jobs/*.go", "!$test"]
          deny:
            - { pkg: github.com/sark/sark/httpapi, desc: doors call jobs }
            - { pkg: github.com/sark/sark/mcp, desc: doors call jobs }
            - { pkg: github.com/sark/sark/slack, desc: doors call jobs }
            - { pkg: github.com/sark/sark/box/, desc: internal/app picks the backend }
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [noctx]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sark/sark]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
