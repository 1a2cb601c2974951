// Package clamd asks a ClamAV daemon whether content is infected.
package clamd

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	// stallTimeout is above clamd's own default limit for one scan, which is two minutes.
	stallTimeout = 150 * time.Second
	chunkSize    = 256 << 10
	maxReply     = 1024
	defaultPort  = "3310"
)

// Client scans one file at a time.
type Client struct {
	network, address string
	// down is set once clamd could not be reached or stalled, so that each further file does not wait again.
	down  error
	chunk []byte
	// alerts says whether clamd tells of content past its limits, once that is known.
	alerts *bool
}

// New takes the path of a socket or HOST:PORT, each with or without its scheme (unix://, tcp://). It connects to nothing.
func New(address string) (*Client, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return &Client{network: "unix", address: strings.TrimPrefix(path, "//")}, nil
	}
	hostPort, isTCP := strings.CutPrefix(address, "tcp://")
	if !isTCP && !strings.Contains(address, "://") && (strings.Contains(address, "/") || !strings.Contains(address, ":")) {
		return &Client{network: "unix", address: address}, nil
	}
	if !strings.Contains(hostPort, ":") {
		hostPort = net.JoinHostPort(hostPort, defaultPort)
	}
	_, port, _ := net.SplitHostPort(hostPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("%.200q is no address of clamd: give its socket, such as /run/clamav/clamd.ctl, or HOST:PORT", address)
	}
	return &Client{network: "tcp", address: hostPort}, nil
}

// ask has clamd scan content once, and takes its word.
func (c *Client) ask(ctx context.Context, content io.Reader) (signature string, err error) {
	if c.down != nil {
		return "", c.down
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, c.network, c.address)
	if err != nil {
		c.down = fmt.Errorf("clamd is down: %w", err)
		return "", c.down
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// Past its StreamMaxLength clamd answers and closes, so a failed write has a reply too.
	sendErr := c.send(conn, content)
	if _, ofConn := errors.AsType[*net.OpError](sendErr); sendErr != nil && !ofConn {
		return "", sendErr
	}
	reply, err := bufio.NewReaderSize(conn, maxReply).ReadSlice(0)
	if err != nil {
		err = fmt.Errorf("clamd gave no answer: %w", err)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			c.down = err
		}
		return "", err
	}
	return verdict(string(reply[:len(reply)-1]), sendErr == nil)
}

func (c *Client) send(conn net.Conn, content io.Reader) error {
	const lengthSize = 4
	if c.chunk == nil {
		c.chunk = make([]byte, lengthSize+chunkSize)
	}
	write := func(data []byte) error {
		if err := conn.SetDeadline(time.Now().Add(stallTimeout)); err != nil {
			return err
		}
		_, err := conn.Write(data)
		return err
	}
	if err := write([]byte("zINSTREAM\x00")); err != nil {
		return err
	}
	for {
		n, err := io.ReadAtLeast(content, c.chunk[lengthSize:], 1)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		binary.BigEndian.PutUint32(c.chunk, uint32(n))
		// An empty chunk ends the stream.
		if err := write(c.chunk[:lengthSize+n]); err != nil || n == 0 {
			return err
		}
	}
}

func verdict(reply string, sentAll bool) (signature string, err error) {
	answer := strings.TrimPrefix(reply, "stream: ")
	signature, found := strings.CutSuffix(answer, " FOUND")
	switch {
	case strings.HasPrefix(answer, "INSTREAM size limit exceeded"):
		return "", errors.New("it is too large for clamd: raise StreamMaxLength in clamd.conf")
	case strings.HasPrefix(answer, "Heuristics.Limits.Exceeded"):
		return "", fmt.Errorf("%w (%.100s)", errPastLimit, signature)
	case found && signature != "":
		return signature, nil
	case reply == "stream: OK" && sentAll:
		return "", nil
	}
	return "", fmt.Errorf("clamd answered %.100q", reply)
}
