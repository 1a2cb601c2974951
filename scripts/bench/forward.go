package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os/exec"
	"regexp"
	"syscall"
)

const (
	streamBlocks = 2000
	// streamServer sends each client 2 GB. Its argument is the port, or 0 for a free one.
	streamServer = `import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening on %s:%d" % listener.getsockname(), flush=True)
block = bytes(range(250)) * 4000
while True:
    with listener.accept()[0] as client:
        for _ in range(2000): client.sendall(block)
`
)

func init() { register(benchmark{name: "forward", prepare: forwardBesideSocat}) }

func forwardBesideSocat(l *lab) ([]side, error) {
	forwarded, err := l.forwardedServer()
	if err != nil {
		return nil, err
	}
	p, err := l.peers("python")
	if err != nil {
		return nil, err
	}
	direct, err := l.listening(p.noSandbox("python3", "-c", streamServer, "0"))
	if err != nil {
		return nil, err
	}
	socat := func(flags ...string) (string, error) {
		return l.listening(l.host("socat", append(flags, "-d", "-d", "TCP4-LISTEN:0,bind=127.0.0.1,fork", "TCP4:"+direct)...))
	}
	usual, usualErr := socat()
	tuned, tunedErr := socat("-b", "262144")
	sum := streamSum()
	from := func(address string) func() (sample, error) {
		return func() (sample, error) { return timed(func() error { return l.receiveStream(address, sum) }) }
	}
	return []side{
		{name: "hutch session forward", run: from(forwarded)},
		{name: "socat", atMost: 1 / 0.8, note: "which is 0.8 of its rate", run: from(usual)},
		{name: "socat -b 262144", run: from(tuned)},
		{name: "no relay", run: from(direct)},
	}, errors.Join(usualErr, tunedErr)
}

// forwardedServer returns the host's address for a streamServer in a session.
func (l *lab) forwardedServer() (string, error) {
	const port = "8000"
	id, err := l.session()
	if err != nil {
		return "", err
	}
	if _, err := l.listening(l.hutch("exec", "--session", id, "--timeout", "none", "--", "python3", "-c", streamServer, port)); err != nil {
		return "", err
	}
	return l.listening(l.hutch("session", "forward", id, port))
}

// listening starts a command that runs until the benchmark ends, and returns the first address that it prints.
func (l *lab) listening(cmd *exec.Cmd) (address string, _ error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return "", err
	}
	l.atEnd(func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait() // It tells of the signal.
		return nil
	})
	lines := bufio.NewReader(output)
	for printed := ""; address == ""; address = regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindString(printed) {
		line, err := lines.ReadString('\n')
		if printed += line; err != nil {
			return "", fmt.Errorf("%.100s printed no address: %.2000s", cmd, printed)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return address, nil
}

func streamSum() (sum uint32) {
	block := make([]byte, 250*4000)
	for i := range block {
		block[i] = byte(i % 250)
	}
	for range streamBlocks {
		sum = crc32.Update(sum, crc32.IEEETable, block)
	}
	return sum
}

func (l *lab) receiveStream(address string, wanted uint32) error {
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	sum := crc32.NewIEEE()
	// The wrapper hides WriteTo, which would read in small pieces and make the client the slowest part.
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{conn}, make([]byte, 1<<20))
	if err == nil && sum.Sum32() != wanted {
		err = fmt.Errorf("the %d bytes that came are not those that were sent", size)
	}
	return err
}
