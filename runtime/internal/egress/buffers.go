package egress

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
)

// readAhead holds several TLS records, which crypto/tls would read with a system call each.
const readAhead = 128 << 10

type readAheadConn struct {
	net.Conn
	buffered *bufio.Reader
}

func readingAhead(conn net.Conn) net.Conn {
	return readAheadConn{conn, bufio.NewReaderSize(conn, readAhead)}
}

func (c readAheadConn) Read(into []byte) (int, error) { return c.buffered.Read(into) }

// gatheringServer is a TLS server that sends all the records of one Write with one system call.
type gatheringServer struct {
	*tls.Conn
	below *gatheringConn
}

type gatheringConn struct {
	net.Conn
	mutex     sync.Mutex
	gathering bool
	records   []byte
}

func newGatheringServer(conn net.Conn, config *tls.Config) gatheringServer {
	below := &gatheringConn{Conn: conn}
	return gatheringServer{tls.Server(below, config), below}
}

func (s gatheringServer) Write(data []byte) (int, error) {
	if err := s.Handshake(); err != nil { //nolint:noctx // It ends with the connection.
		return 0, err
	}
	_ = s.below.gather(true) // It has nothing to send yet.
	n, err := s.Conn.Write(data)
	if err := s.below.gather(false); err != nil {
		return 0, err
	}
	return n, err
}

// gather sends what was gathered, and says what becomes of later writes.
func (c *gatheringConn) gather(on bool) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.records) > 0 {
		_, err = c.Conn.Write(c.records)
	}
	c.gathering, c.records = on, c.records[:0]
	return err
}

func (c *gatheringConn) Write(record []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.gathering {
		return c.Conn.Write(record)
	}
	c.records = append(c.records, record...)
	return len(record), nil
}
