package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	projectBytes = 400_000_000
	makeProject  = "head -c 400000000 /dev/urandom | split -d -a 4 -b 40000"
	changeTen    = "for file in x?500; do head -c 40000 /dev/urandom >$file; done"
	sumProject   = "ls | wc -l; cat x* | cksum"
)

func init() {
	register(
		benchmark{name: "checkpoint", rounds: 3, prepare: laterCheckpoint},
		benchmark{name: "fork", rounds: 31, prepare: forkBesideCreate},
		benchmark{name: "fork-disk", rounds: 1, prepare: forksOnDisk},
	)
}

// printedBy measures a command, and returns the words that it printed.
func printedBy(cmd *exec.Cmd) ([]string, sample, error) {
	var printed bytes.Buffer
	cmd.Stdout = &printed
	s, err := measure(cmd)
	return strings.Fields(printed.String()), s, err
}

// project is a session with 400 MB of random data in 10,000 files.
type project struct {
	*lab
	id string
	// sum is what sumProject prints in it.
	sum string
}

func (l *lab) inSession(id, script string) (string, error) {
	words, _, err := printedBy(l.hutch("exec", "--session", id, "--timeout", "none", "--", "sh", "-ec", script))
	return strings.Join(words, " "), err
}

func (l *lab) removeSessions(ids ...string) error {
	_, err := measure(l.hutch(append([]string{"session", "rm"}, ids...)...))
	return err
}

// newProject leaves it to the caller to remove the session.
func (l *lab) newProject() (*project, error) {
	ids, _, err := printedBy(l.hutch("session", "create", "--image", "python", "--ttl", "1h", "--setup", makeProject))
	if err != nil {
		return nil, err
	}
	p := &project{lab: l, id: ids[0]}
	p.sum, err = l.inSession(p.id, sumProject)
	if whole := strings.HasPrefix(p.sum, "10000 ") && strings.HasSuffix(p.sum, fmt.Sprint(" ", projectBytes)); err == nil && !whole {
		err = fmt.Errorf("the count, sum and size of the files are %s", p.sum)
	}
	if err != nil {
		return nil, errors.Join(err, l.removeSessions(p.id))
	}
	return p, nil
}

// changedProject has a first checkpoint, and a second after ten files have changed.
func (l *lab) changedProject() (*project, error) {
	p, err := l.newProject()
	if err != nil {
		return nil, err
	}
	l.atEnd(func() error { return l.removeSessions(p.id) })
	if _, err = p.checkpoint(); err == nil {
		_, err = p.changeAndCheckpoint()
	}
	return p, err
}

// checkpoint times one, and checks it through a fork.
func (p *project) checkpoint() (sample, error) {
	syscall.Sync() // Or it would pay for writing out the files themselves.
	name, s, err := printedBy(p.hutch("session", "checkpoint", p.id))
	if err != nil {
		return s, err
	}
	forks, _, err := p.fork(1, "--from", name[0])
	if err != nil {
		return s, err
	}
	return s, p.removeSessions(forks...)
}

func (p *project) changeAndCheckpoint() (sample, error) {
	sum, err := p.inSession(p.id, changeTen+"; "+sumProject)
	if err != nil {
		return sample{}, err
	}
	if sum == p.sum {
		return sample{}, errors.New("no file has changed")
	}
	p.sum = sum
	return p.checkpoint()
}

// fork times the making of forks, and checks that each has the project's files. The caller removes them.
func (p *project) fork(count int, flags ...string) ([]string, sample, error) {
	forks, s, err := printedBy(p.hutch(append([]string{"session", "fork", p.id, "--count", fmt.Sprint(count)}, flags...)...))
	if err != nil {
		return nil, s, err
	}
	if len(forks) != count {
		err = fmt.Errorf("want %d forks, got %q", count, forks)
	}
	for _, id := range forks {
		if sum, failure := p.inSession(id, sumProject); failure != nil || sum != p.sum {
			err = errors.Join(err, failure, fmt.Errorf("a fork's files add up to %q, and the project's to %q", sum, p.sum))
		}
	}
	if err != nil {
		return nil, s, errors.Join(err, p.removeSessions(forks...))
	}
	return forks, s, nil
}

func laterCheckpoint(l *lab) ([]side, error) {
	p, err := l.changedProject()
	first := func() (sample, error) {
		fresh, err := l.newProject()
		if err != nil {
			return sample{}, err
		}
		s, err := fresh.checkpoint()
		return s, errors.Join(err, l.removeSessions(fresh.id))
	}
	return []side{{name: "ten files changed", run: p.changeAndCheckpoint}, {name: "the first, 400 MB", atMost: 0.2, run: first}}, err
}

func forkBesideCreate(l *lab) ([]side, error) {
	p, err := l.changedProject()
	fork := func() (sample, error) {
		syscall.Sync() // Neither side pays for the other's removal.
		forks, s, err := p.fork(1)
		if err != nil {
			return s, err
		}
		return s, l.removeSessions(forks...)
	}
	create := func() (sample, error) {
		syscall.Sync()
		ids, s, err := printedBy(l.hutch("session", "create", "--image", "python", "--ttl", "1h"))
		if err != nil {
			return s, err
		}
		_, err = l.inSession(ids[0], `test -z "$(ls)"`)
		return s, errors.Join(err, l.removeSessions(ids...))
	}
	return []side{{name: "hutch session fork", run: fork}, {name: "an empty session", atMost: 1.5, run: create}}, err
}

// forksOnDisk counts the blocks of all sessions, the parent's too, once each fork has read all of its files.
func forksOnDisk(l *lab) ([]side, error) {
	p, err := l.changedProject()
	with := func(count int) func() (sample, error) {
		return func() (s sample, err error) {
			forks, _, err := p.fork(count)
			if err != nil {
				return s, err
			}
			syscall.Sync()
			words, _, err := printedBy(l.host("du", "--summarize", "--one-file-system", "--block-size=1", filepath.Join(l.Dir, "sessions")))
			if _, _ = fmt.Sscan(strings.Join(words, " "), &s.disk); err == nil && s.disk < projectBytes {
				err = fmt.Errorf("du found %d bytes, so the files are kept elsewhere", s.disk)
			}
			return s, errors.Join(err, l.removeSessions(forks...))
		}
	}
	return []side{{name: "eight forks", run: with(8)}, {name: "one fork", atMost: 1.2, run: with(1)}}, err
}
