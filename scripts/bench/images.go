package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hutch/hutch/internal/testbed"
)

func init() {
	register(
		benchmark{name: "image-import", rounds: 3, prepare: besideUmoci},
		benchmark{name: "image-rebuild", rounds: 3, prepare: rebuild},
		benchmark{name: "tenfold-image", rounds: 3, prepare: tenfoldImage},
	)
}

// importInto times an import into an empty store, which ends with the image safe on disk.
func (l *lab) importInto(source string) (sample, error) {
	home := filepath.Join(l.Work, "store")
	if err := startAfresh(home); err != nil {
		return sample{}, err
	}
	cmd := l.hutch("image", "import", "--quiet", "app", source)
	cmd.Env = append(cmd.Env, "HUTCH_HOME="+home)
	return measure(cmd)
}

func besideUmoci(l *lab) ([]side, error) {
	_, err := measure(l.hutch("image", "export", "python-data", "image.tar"), l.host("sh", "-ec", "mkdir layout; tar -xf image.tar -C layout"))
	umoci := func() (sample, error) {
		if err := startAfresh(filepath.Join(l.Work, "bundle")); err != nil {
			return sample{}, err
		}
		return measure(l.host("sh", "-ec", `exec umoci unpack --image "layout:$(umoci ls --layout layout | head -n 1)" bundle`))
	}
	return []side{
		{name: "hutch, python-data", run: func() (sample, error) { return l.importInto("layout") }},
		{name: "umoci unpack", atMost: 1, run: umoci},
	}, err
}

// rebuild takes a Dockerfile as a small Python project has, less the downloads.
func rebuild(l *lab) ([]side, error) {
	const dockerfile = `FROM python AS build
RUN cp -r /usr/lib/python3/dist-packages /opt/packages && python3 -m compileall -qf /opt/packages
FROM python
COPY --from=build /opt/packages /opt/packages
WORKDIR /app
COPY src .
RUN python3 -m compileall -q .
CMD ["python3", "module0.py"]
`
	err := l.write("project/Dockerfile", dockerfile)
	for i := range 200 {
		err = errors.Join(err, l.write(fmt.Sprint("project/src/module", i, ".py"), fmt.Sprintln("NUMBER =", i)))
	}
	build := func(flags ...string) func() (sample, error) {
		return func() (sample, error) {
			return measure(l.hutch(append([]string{"image", "build", "--quiet", "app", "--file", "project/Dockerfile"}, flags...)...))
		}
	}
	return []side{{name: "hutch, unchanged", run: build()}, {name: "with no cache", atMost: 0.05, run: build("--force")}}, err
}

func tenfoldImage(l *lab) (sides []side, _ error) {
	for _, count := range []int{100_000, 10_000} {
		entries, file := make([]any, count), fmt.Sprint(count, ".tar")
		for i := range entries {
			entries[i] = fmt.Sprintf("d%d/%d=content", i/100, i)
		}
		if err := l.write(file, string(testbed.NewLayout(testbed.Tar(entries...)).Archive())); err != nil {
			return nil, err
		}
		sides = append(sides, side{name: fmt.Sprint(count, " entries"), run: func() (sample, error) { return l.importInto(file) }})
	}
	sides[1].atMost = tenfoldCost
	return sides, nil
}
