package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// goJudge is a running criyle/go-judge, whose containers show one image's files.
type goJudge struct {
	*peers
	url    string
	client *http.Client
}

// goJudge returns nil unless the program is on the PATH. Its start is not timed.
func (p *peers) goJudge() (*goJudge, error) {
	if _, err := exec.LookPath("go-judge"); err != nil || *quick {
		return nil, nil //nolint:nilerr // Debian has no package of it, so it is optional.
	}
	mounts := []map[string]any{{"type": "tmpfs", "target": peerWorkdir}, {"type": "tmpfs", "target": "/tmp"}}
	for _, path := range []string{"/bin", "/lib", "/lib64", "/usr", "/etc", "/dev/null", "/dev/urandom"} {
		mounts = append(mounts, map[string]any{"type": "bind", "source": p.root + path, "target": path, "readonly": path != "/dev/null"})
	}
	config, _ := json.Marshal(map[string]any{"mount": mounts, "proc": true, "workDir": peerWorkdir})
	listener, err := new(net.ListenConfig).Listen(p.lab.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	server := p.lab.host("go-judge", "-silent", "-http-addr", address, "-mount-conf", "go-judge.yaml", "-dir", filepath.Join(p.lab.Temp, "go-judge"),
		"-parallelism", fmt.Sprint(batchWidth), "-cgroup-prefix", p.lab.peerCgroup())
	if err := errors.Join(listener.Close(), p.lab.write("go-judge.yaml", string(config)), server.Start()); err != nil {
		return nil, err
	}
	p.lab.atEnd(func() error { _ = server.Process.Signal(os.Interrupt); return server.Wait() })
	g := &goJudge{p, "http://" + address + "/run", &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: batchWidth}}}
	for range 100 {
		if err = g.run(nil, "true"); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return g, err
}

// peerCgroup returns a name for a peer's cgroups. On v1 that is a path, below this process's memory group.
func (l *lab) peerCgroup() string {
	name := fmt.Sprint("hutch-bench-", os.Getpid())
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, own, isV1 := strings.Cut(string(groups), ":memory:/")
	if !isV1 {
		return name
	}
	own, _, _ = strings.Cut(own, "\n")
	name = filepath.Join(own, name)
	hierarchies, _ := filepath.Glob("/sys/fs/cgroup/*")
	for _, top := range hierarchies {
		for part := range strings.SplitSeq(name, "/") {
			if top = filepath.Join(top, part); !exists(top) {
				l.atEnd(func() error { return removeCgroups(top) })
				break
			}
		}
	}
	return name
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func removeCgroups(top string) (err error) {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil // The peer does not use every hierarchy.
	})
	for _, dir := range slices.Backward(dirs) {
		for tries := 0; os.Remove(dir) != nil && tries < 50; tries++ { // Its containers end a moment after it does.
			time.Sleep(100 * time.Millisecond)
		}
		if exists(dir) {
			err = errors.Join(err, fmt.Errorf("the cgroup %s is left", dir))
		}
	}
	return err
}

// run runs a program that must pass, beside some files and under hutch's default limits.
func (g *goJudge) run(files map[string]string, argv ...string) error {
	type object = map[string]any
	inputs := object{}
	for name, content := range files {
		inputs[name] = object{"content": content}
	}
	body, _ := json.Marshal(object{"cmd": []object{{
		"args": append([]string{g.lookPath(argv[0])}, argv[1:]...), "env": g.env, "copyIn": inputs,
		"files":    []object{{"content": ""}, {"name": "stdout", "max": 1 << 20}, {"name": "stderr", "max": 1 << 20}},
		"cpuLimit": 30 * time.Second, "memoryLimit": 512 << 20, "procLimit": 256,
	}}})
	request, err := http.NewRequestWithContext(g.lab.ctx, http.MethodPost, g.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := g.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var results []struct {
		Status, Error string
		Files         map[string]string
	}
	if err := json.NewDecoder(response.Body).Decode(&results); err != nil || len(results) != 1 || results[0].Status != "Accepted" || results[0].Files["stderr"] != "" {
		return errors.Join(err, fmt.Errorf("go-judge answered %.1000s", fmt.Sprint(results)))
	}
	return nil
}
