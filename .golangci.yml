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
        internal:
          files: ["${base-path}/runtime/internal/**"]
          deny:
            - { pkg: github.com/hutch/hutch/runtime/sandbox, desc: sandbox is a higher layer }
            - &session { pkg: github.com/hutch/hutch/runtime/session, desc: session is a higher layer }
            - &pool { pkg: github.com/hutch/hutch/runtime/pool, desc: pool is a higher layer }
        # Each of these may import only those further down. The last rule holds for all the rest of runtime/internal.
        judge:
          files: ["${base-path}/runtime/internal/judge/**"]
          deny: [&engine { pkg: github.com/hutch/hutch/runtime/internal/engine, desc: a higher layer }]
        runner:
          files: ["${base-path}/runtime/internal/runner/**"]
          deny: [*engine, &judge { pkg: github.com/hutch/hutch/runtime/internal/judge, desc: a higher layer }]
        cell:
          files: ["${base-path}/runtime/internal/cell/**"]
          deny:
            - *engine
            - *judge
            - &runner { pkg: github.com/hutch/hutch/runtime/internal/runner, desc: a higher layer }
            - &admission { pkg: github.com/hutch/hutch/runtime/internal/admission, desc: this layer knows nothing of Jobs }
        warm:
          files: ["${base-path}/runtime/internal/warm/**"]
          deny: [*engine, *judge, *runner, *admission, &cell { pkg: github.com/hutch/hutch/runtime/internal/cell, desc: a higher layer }]
        admission:
          files: ["${base-path}/runtime/internal/admission/**"]
          deny: [*engine, *judge, *runner, *cell, &warm { pkg: github.com/hutch/hutch/runtime/internal/warm, desc: a higher layer }]
        instance:
          files: ["${base-path}/runtime/internal/instance/**"]
          deny: [*engine, *judge, *runner, *cell, *warm, *admission, &languages { pkg: github.com/hutch/hutch/images/languages, desc: this layer knows nothing of languages }]
        process:
          files: ["${base-path}/runtime/internal/process/**"]
          deny: [*engine, *judge, *runner, *cell, *warm, *admission, *languages, &instance { pkg: github.com/hutch/hutch/runtime/internal/instance, desc: a higher layer }]
        verdict:
          files: ["${base-path}/runtime/internal/verdict/**"]
          deny:
            - { pkg: github.com/hutch/hutch/runtime/internal, desc: a verdict is pure }
            - { pkg: os, desc: a verdict is pure }
        below:
          files:
            - "${base-path}/runtime/internal/**"
            - "!${base-path}/runtime/internal/{probe,engine,judge,runner,cell,warm,admission,instance,process}/**"
          deny:
            - *engine
            - *judge
            - *runner
            - *cell
            - *warm
            - *admission
            - *instance
            - { pkg: github.com/hutch/hutch/runtime/internal/process, desc: a higher layer }
            - { pkg: github.com/hutch/hutch/runtime/internal/verdict, desc: a higher layer }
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
