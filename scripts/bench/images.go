package main

import (
	"fmt"
	"path/filepath"

	"github.com/hutch/hutch/internal/testbed"
)

func init() {
	register(
		benchmark{name: "image-import", rounds: 3, prepare: besideUmoci},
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
