package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const collectMemory = 100e6

func init() {
	register(
		benchmark{name: "collect-small-files", prepare: besideCopying(smallFiles(10_000))},
		benchmark{name: "collect-large-file", rounds: 3, prepare: besideCopying(fileSet{"head -c 1G /dev/urandom > large", 1, []string{"--disk", "1200m"}})},
		benchmark{name: "tenfold-files", rounds: 3, prepare: tenfold},
		benchmark{name: "collect-image-size", rounds: 10, prepare: imageSizes},
		benchmark{name: "collect-million-entries", rounds: 1, prepare: millionEntries},
	)
}

// fileSet is a script that makes files in its working directory, how many of them a job stores, and the flags it needs.
type fileSet struct {
	script string
	stored int
	flags  []string
}

// smallFiles makes text files of 200 bytes, no two alike.
func smallFiles(count int) fileSet {
	return fileSet{script: fmt.Sprintf("seq -f %%019.0f %d | split -a 4 -l 10", 10*count), stored: count}
}

// collect times a job from its last word until hutch has exited: so collecting, storing, the Result and the tear-down.
func (set fileSet) collect(l *lab) (sample, error) {
	workspaces := filepath.Join(l.Dir, "workspaces")
	if err := startAfresh(workspaces); err != nil {
		return sample{}, err
	}
	args := append([]string{"exec", "--events", "--timeout", "none"}, set.flags...)
	cmd := l.hutch(append(args, "--", "sh", "-ec", set.script+"; echo made")...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return sample{}, err
	}
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	events := bufio.NewReader(stdout)
	first, _ := events.ReadBytes('\n') // Checked below.
	began := time.Now()
	_, err = io.Copy(io.Discard, events)
	if err = errors.Join(err, cmd.Wait()); err != nil || !bytes.Contains(first, []byte(`"made\n"`)) {
		return sample{}, fmt.Errorf("the job failed (%v): %.2000s", err, first) //nolint:errorlint // It may be nil.
	}
	s := sample{wall: time.Since(began), memory: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}
	// Another process counts, since a child's peak memory starts from that of this one.
	_, err = measure(l.host("sh", "-c", fmt.Sprintf(`test "$(ls "$0"/default/objects | wc -l)" = %d`, set.stored), workspaces))
	return s, err
}

// startAfresh removes what the last round wrote, and leaves nothing for the next sync to pay for.
func startAfresh(dir string) error {
	defer syscall.Sync()
	return os.RemoveAll(dir)
}

func besideCopying(set fileSet) func(*lab) ([]side, error) {
	return func(l *lab) ([]side, error) {
		_, err := measure(l.host("sh", "-ec", "mkdir files; cd files; "+set.script))
		byHand := func() (sample, error) {
			if err := startAfresh(filepath.Join(l.Work, "copy")); err != nil {
				return sample{}, err
			}
			return measure(l.host("sh", "-ec", "cp -r files copy; cd files; sha256sum * >/dev/null; sync"))
		}
		return []side{
			{name: "hutch", maxMemory: collectMemory, run: func() (sample, error) { return set.collect(l) }},
			{name: "cp -r, sha256sum, sync", atMost: 1.5, run: byHand},
		}, err
	}
}

func tenfold(l *lab) ([]side, error) {
	withFiles := func(count int, atMost float64) side {
		set := smallFiles(count)
		set.flags = []string{"--max-files", "100000", "--memory", "2g", "--disk", "1g"}
		return side{name: fmt.Sprint(count, " files"), atMost: atMost, run: func() (sample, error) { return set.collect(l) }}
	}
	return []side{withFiles(100_000, 0), withFiles(10_000, tenfoldCost)}, nil
}

func imageSizes(l *lab) (sides []side, _ error) {
	for _, image := range []string{"polyglot", "base"} {
		set := smallFiles(100)
		set.flags = []string{"--image", image, "--collect", "/"}
		sides = append(sides, side{name: "all of " + image, run: func() (sample, error) { return set.collect(l) }})
	}
	return sides, nil
}

// millionEntries watches hutch's memory. The entries are hard links, which are the quickest to make.
func millionEntries(l *lab) ([]side, error) {
	const script = `python3 -c "
import os
for n in range(1_000_000):
    os.link(first, str(n)) if n % 50_000 else open(first := str(n), 'w')"`
	set := fileSet{script, 1, []string{"--image", "python", "--memory", "2g", "--disk", "8g"}}
	return []side{{name: "hutch", maxMemory: collectMemory, run: func() (sample, error) { return set.collect(l) }}}, nil
}
