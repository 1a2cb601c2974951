version: "2"

run:
  build-tags: [osusergo, netgo]

formatters:
  enable: [gofumpt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam

  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(fmt\.Print(f|ln)?|print|println|log\.Print(f|ln)?)$
          msg: only commands print; return the text to the caller
        - pattern: ^(os\.Exit|log\.Fatal(f|ln)?)$
          msg: only commands exit; return an error

    # Imports point down the layers of docs/architecture.md, never up.
    depguard:
      rules:
        helpers:
          files: ["${base-path}/internal/**"]
          deny:
            - &runtime { pkg: github.com/hutch/hutch/runtime, desc: the runtime is a higher layer }
            - &images { pkg: github.com/hutch/hutch/images, desc: this layer knows nothing of images }
            - &rootfs { pkg: github.com/hutch/hutch/rootfs, desc: this layer knows nothing of rootfs }
            - &seccomp { pkg: github.com/hutch/hutch/seccomp, desc: this layer knows nothing of seccomp }
        images:
          files: ["${base-path}/images/**"]
          deny: [*runtime, *rootfs, *seccomp]
        rootfs:
          files: ["${base-path}/rootfs/**"]
          deny: [*runtime, *images, *seccomp]
        seccomp:
          files: ["${base-path}/seccomp/**"]
          deny: [*runtime, *images, *rootfs]
        job:
          files: ["${base-path}/runtime/job/**", "!$test"]
          deny: [*runtime]
        engine:
          files: ["${base-path}/runtime/internal/**"]
          deny:
            - { pkg: github.com/hutch/hutch/runtime/sandbox, desc: sandbox is a higher layer }
            - &session { pkg: github.com/hutch/hutch/runtime/session, desc: session is a higher layer }
            - &pool { pkg: github.com/hutch/hutch/runtime/pool, desc: pool is a higher layer }
        sandbox:
          files: ["${base-path}/runtime/sandbox/**"]
          deny: [*session, *pool]
        product:
          files: ["!$test", "!${base-path}/scripts/**"]
          deny:
            - { pkg: github.com/hutch/hutch/internal/testbed, desc: it serves tests and benchmarks only }
        start-up:
          files: ["!${base-path}/cmd/hutch-agent/**"]
          deny:
            - { pkg: github.com/openai, desc: a model's SDK would slow every start of hutch }
            - { pkg: github.com/anthropics, desc: a model's SDK would slow every start of hutch }

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(cmd|scripts)/|_test\.go$
        linters: [forbidigo]
      - path: _test\.go$
        linters: [noctx]
