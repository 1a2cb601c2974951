package integration

import (
	"errors"
	"os"
	"strings"
	"testing"
)

const everyInstruction = `# syntax=docker/dockerfile:1
ARG BASE=base
FROM ${BASE}:latest AS tools
ARG WORD=hello
RUN --mount=type=cache,target=/var/cache/x mkdir /out && echo "$WORD $(date +%N)" >/out/word && chown 7:7 /out/word

FROM base AS unused
RUN exit 1

FROM $BASE
LABEL purpose=test
EXPOSE 80
VOLUME /data
HEALTHCHECK NONE
ENV PATH=/app/bin:$PATH \
    # a comment in the middle
    MODE="a b"
RUN useradd --uid 1000 --create-home app
USER app
WORKDIR /app
COPY --chown=app . ./
COPY --from=tools /out/ /srv/
COPY --chmod=755 <<'END' bin/show
#!/bin/sh
echo "$(id -un) $PWD $MODE: $*"
END
COPY <<END /bin/
"$MODE"
END
ADD bundle.tgz vendor
COPY *.md none-* docs/
SHELL ["/bin/bash", "-c"]
RUN <<END
echo {1..3} >made
END
RUN cat <<A >>made && ! touch /root-only 2>&-
four
A
ENTRYPOINT ["show"]
CMD ["by", "default"]
`

func (h *home) buildDockerfile(text string, flags ...string) output {
	h.t.Helper()
	return h.call(append([]string{"image", "build", "-q", "app", "--file", h.write("context/Dockerfile", text)}, flags...)...)
}

func TestDockerfile(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	for name, content := range map[string]string{
		"src/a": "a", "README.md": "", "secret.env": "", "logs/x": "", "logs/keep": "", "packed/lib/b": "b",
		".dockerignore": "\ufeff*.env\r\nlogs\r\n!logs/keep\r\npacked\r\n*ockerfile\r\n.*\r\n",
	} {
		h.write("context/"+name, content)
	}
	h.host("tar", "-czf", "context/bundle.tgz", "--owner=5", "-C", "context/packed", "lib")
	saved := "\ufeff" + strings.ReplaceAll(everyInstruction, "\n", "\r\n")
	inside := func(script string) string { return h.must("exec", "--image", "app", "--", "sh", "-c", script) }
	if out := h.buildDockerfile(saved, "--build-arg", "WORD=hi"); out.code != 0 {
		t.Fatalf("%+v", out)
	}
	expectOutput(t, h.call("exec", "--image", "app"), 0, "app /app a b: by default\n")
	h.run(fields{"image": "app", "user": "app", "command": []string{"id", "-un"}, "cases": []fields{{"expected_stdout": "app"}}}).expect(t, nil)
	// Both accounts have one id, so they cannot share a template.
	b := h.startBatch("--parallel", "1")
	for _, user := range []string{"user", "app", "user"} {
		b.run(fields{"image": "app", "user": user, "command": []string{"id", "-un"}}).expect(t, want{"stdout": user + "\n"})
	}
	b.close()
	const expected = "./README.md 1000\n./bin/show 0\n./bundle.tgz 1000\n./docs/README.md 0\n./logs/keep 1000\n./made 1000\n./src/a 1000\n./vendor/lib/b 5\n" +
		"1 2 3\nfour\n\"a b\"\n7 hi\n"
	if got := inside(`cd /app; find . -type f -printf '%p %U\n' | sort; cat made /usr/bin/END; echo $(stat -c %u /srv/word) $(head -c 2 /srv/word)`); got != expected {
		t.Errorf("the image holds\n%s", got)
	}

	word := inside("cat /srv/word")
	h.write("context/src/a", "a")
	h.write("context/secret.env", "other")
	if out := h.buildDockerfile(saved, "--build-arg", "WORD=hi"); !strings.Contains(out.stdout, "up to date") {
		t.Errorf("an unchanged build gave %+v", out)
	}
	h.write("context/src/a", "changed")
	if h.buildDockerfile(saved, "--build-arg", "WORD=hi"); inside("cat /app/src/a /srv/word") != "changed"+word {
		t.Error("the file is stale, or the first stage ran again")
	}
	if h.buildDockerfile(saved, "--target", "tools"); !strings.HasPrefix(inside("cat /out/word"), "hello") {
		t.Error("another value of an ARG was taken from the cache")
	}
}

func TestDockerfileIgnoresAFolderThatItCannotRead(t *testing.T) {
	t.Parallel()
	needRoot(t)
	h := newHomeWithBase(t)
	h.write("context/.dockerignore", "database")
	h.write("context/database/private", "")
	check(t, errors.Join(os.Chown(h.Work+"/context/database", 999, 999), os.Chmod(h.Work+"/context/database", 0o700)))
	asAUser := []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
	succeed(t, h.through(asAUser, "image", "build", "-q", "app", "--file", h.write("context/Dockerfile", "FROM base\rCOPY . /app\r")))
	expectOutput(t, h.call("exec", "--image", "app", "ls", "/app"), 0, "Dockerfile\n")
}

func TestDockerfileThatFailsLeavesNoImage(t *testing.T) {
	t.Parallel()
	h := newHomeWithBase(t)
	outside := h.write("outside", "of the host")
	h.write("context/hidden", "")
	h.write("context/.dockerignore", "hidden")
	for name, target := range map[string]string{"up": "../outside", "absolute": outside, "shown": "hidden", "dir": h.Work} {
		check(t, os.Symlink(target, h.Work+"/context/"+name))
	}
	server := serveOutside(t, packageHandler(t))
	fetch := "RUN curl -fsS --noproxy '' -o /dev/null " + server.URL + "/simple/greeting/"
	for line, words := range map[string][]string{
		"RUN echo no luck; exit 7":                    {"code 7", "no luck"},
		"RUN getent hosts packages.invalid":           {"--allow-host packages.invalid"},
		fetch:                                         {"curl"},
		"RUN unshare -U true":                         {"not permitted"},
		"COPY ../outside /":                           {"outside the context"},
		"COPY up /x":                                  {"not in the context"},
		"COPY absolute /x":                            {"not in the context"},
		"COPY dir/outside /x":                         {"not in the context"},
		"COPY shown /x":                               {"not in the context"},
		"COPY --chown=ghost Dockerfile /":             {"ghost"},
		"ADD https://example.invalid/a /":             {"local files"},
		"RUN --mount=type=secret,id=a true":           {"secret"},
		"RUN --network=host true":                     {"--allow-host"},
		"ONBUILD RUN true":                            {"ONBUILD"},
		"COPPY a b":                                   {"COPPY"},
		"FROM --platform=linux/s390x base":            {"s390x"},
		"FROM base AS self\nCOPY --from=self /etc /x": {"needs itself"},
	} {
		number := "line " + string(rune('2'+strings.Count(line, "\n")))
		expectOutput(t, h.buildDockerfile("FROM base\n"+line+"\n"), 125, "", append(words, number)...)
	}
	server.expectUnreached(t)
	expectOutput(t, h.call("exec", "--image", "app", "true"), 125, "", "not installed")
	if out := h.buildDockerfile("FROM base\n"+fetch+"\n", "--allow-host", server.address()); out.code != 0 {
		t.Errorf("with the host allowed: %+v", out)
	}
}

// Official images are built without these caches.
func TestImportCompilesTheStandardLibraries(t *testing.T) {
	t.Parallel()
	source := newHome(t, "python")
	source.must("image", "export", "-q", "python", "python.tar")
	h := newEmptyHome(t)
	whole := h.must("image", "import", "-q", "python", source.Work+"/python.tar")
	id := h.session("--image", "python", "--user", "root", "--setup", "rm -r /usr/lib/python3*/__pycache__")
	h.must("session", "commit", id, "bare")
	h.must("image", "export", "-q", "bare", "bare.tar")
	h.must("image", "import", "-q", "cached", "bare.tar")
	for image, code := range map[string]int{"bare": 2, "cached": 0} {
		if out := h.call("exec", "--image", image, "--", "sh", "-c", "ls /usr/lib/python3*/__pycache__/argparse.*"); out.code != code {
			t.Errorf("%s: %+v", image, out)
		}
	}
	if again := h.must("image", "import", "-q", "python", source.Work+"/python.tar"); again != whole {
		t.Errorf("an image that has them was changed: %s", again)
	}
}
