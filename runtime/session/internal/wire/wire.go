// Package wire is the protocol between a session's supervisor and its clients.
//
// A connection carries one request. The client sends a Request frame. The supervisor sends Begun before it acts, so a
// request whose connection breaks earlier can be sent again; then any frames of its streams; and last a
// Reply. The client cancels by closing its side, which dying does too.
//
// A supervisor refuses fields that it does not know, and a client ignores them. So a newer client can use an older
// supervisor for all that the older one can do, and is refused the rest.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
)

// Version changes when a frame or a field changes its meaning. Adding one needs no new version.
const Version = 1

// Kind is the first byte of a frame. Four bytes of length follow, big-endian, and then the payload.
type Kind byte

// The kinds of frame. Stdin answers WantStdin, and is empty at the end of the input.
const (
	KindRequest Kind = 'Q'
	KindStdin   Kind = 'I'
	KindResize  Kind = 'Z' // a job.Terminal in JSON

	KindBegun     Kind = 'B'
	KindStdout    Kind = 'O'
	KindStderr    Kind = 'E'
	KindDisplay   Kind = 'D' // a job.Display in JSON
	KindWantStdin Kind = 'W'
	KindSkipped   Kind = 'K' // a count of bytes in eight, big-endian
	KindReady     Kind = 'Y'
	KindSocket    Kind = 'S'
	KindReply     Kind = 'R'
)

const headerSize = 5

// Conn sends and receives frames. Any goroutine may send, and one may receive.
type Conn struct {
	*net.UnixConn
	receiver *receiver
	reader   *bufio.Reader
	sending  sync.Mutex
}

// NewConn takes over a connection.
func NewConn(conn *net.UnixConn) *Conn {
	from := &receiver{conn: conn}
	return &Conn{UnixConn: conn, receiver: from, reader: bufio.NewReader(from)}
}

// Send writes one frame.
func (c *Conn) Send(kind Kind, payload []byte) error {
	if len(payload) > math.MaxUint32 {
		return fmt.Errorf("%d bytes are more than the 4 GiB that a session passes at once", len(payload))
	}
	frame := net.Buffers{binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload))), payload}
	c.sending.Lock()
	defer c.sending.Unlock()
	_, err := frame.WriteTo(c.UnixConn)
	return err
}

// Receive reads one frame.
func (c *Conn) Receive() (Kind, []byte, error) { return readFrame(c.reader) }

func readFrame(r io.Reader) (Kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	// Memory follows the bytes that come, not the length that is claimed.
	size := int64(binary.BigEndian.Uint32(header[1:]))
	payload := bytes.NewBuffer(make([]byte, 0, min(size, 1<<20)+bytes.MinRead))
	if _, err := io.CopyN(payload, r, size); err != nil {
		return 0, nil, err
	}
	return Kind(header[0]), payload.Bytes(), nil
}

func marshal(message any) ([]byte, error) {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(message)
	return payload.Bytes(), err
}
