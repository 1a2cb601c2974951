package main

import "fmt"

func init() {
	register(
		benchmark{name: "cold-start", rounds: 40, prepare: coldStart},
		benchmark{name: "output-flood", rounds: 3, prepare: outputFlood},
	)
}

func coldStart(l *lab) ([]side, error) {
	p, err := l.peers("base")
	if err != nil {
		return nil, err
	}
	return []side{
		{name: "hutch exec -- true", run: func() (sample, error) { return measure(l.hutch("exec", "--", "true")) }},
		{name: "runc", atMost: 0.65, run: func() (sample, error) { return measure(p.runc("true")) }},
		{name: "runsc", run: func() (sample, error) { return measure(p.runsc("true")) }},
		{name: "bubblewrap", run: func() (sample, error) { return measure(p.bubblewrap("true")) }},
		{name: "no sandbox", run: func() (sample, error) { return measure(p.noSandbox("true")) }},
	}, nil
}

// outputFlood watches hutch's memory while a program prints 1 GB, kept in a Result and streamed through.
func outputFlood(l *lab) ([]side, error) {
	const size, maxMemory = 1_000_000_000, 50e6
	flood := []string{"--", "sh", "-c", fmt.Sprintf("yes 'one of a great many lines' | head -c %d", size)}
	kept := func() (sample, error) {
		// The Result goes through a file, since a child's peak memory starts from that of this process.
		s, err := measure(l.host("sh", append([]string{"-c", `exec "$@" >result.json`, "sh", l.Binary, "exec", "--json"}, flood...)...))
		if err == nil {
			_, err = measure(l.host("grep", "-Eq", fmt.Sprintf(`"stdout_bytes": ?%d,`, size), "result.json"))
		}
		return s, err
	}
	streamed := func() (sample, error) {
		var printed counter
		cmd := l.hutch(append([]string{"exec"}, flood...)...)
		cmd.Stdout = &printed
		s, err := measure(cmd)
		if err == nil && printed != size {
			err = fmt.Errorf("%d of %d bytes came through", printed, size)
		}
		return s, err
	}
	return []side{
		{name: "hutch exec --json", maxMemory: maxMemory, run: kept},
		{name: "hutch exec", maxMemory: maxMemory, run: streamed},
	}, nil
}

// counter counts the bytes written to it.
type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}
