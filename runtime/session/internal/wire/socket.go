package wire

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// SendSocket sends an empty frame that carries a copy of a socket.
func (c *Conn) SendSocket(socket *net.TCPConn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		_, _, sendErr = c.WriteMsgUnix([]byte{byte(KindSocket), headerSize - 1: 0}, unix.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}

// TakeSocket returns the socket of the frame that was just received.
func (c *Conn) TakeSocket() (net.Conn, error) {
	file := c.receiver.passed
	if c.receiver.passed = nil; file == nil {
		return nil, errors.New("the session's socket did not arrive: raise the limit on open files")
	}
	defer file.Close()
	return net.FileConn(file)
}

// A receiver keeps the descriptor that a plain read would drop.
type receiver struct {
	conn   *net.UnixConn
	passed *os.File
}

func (r *receiver) Read(buffer []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	size, controlSize, _, _, err := r.conn.ReadMsgUnix(buffer, control)
	messages, _ := unix.ParseSocketControlMessage(control[:max(controlSize, 0)])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			_ = r.passed.Close()
			r.passed = os.NewFile(uintptr(fd), "socket")
		}
	}
	if size <= 0 && err == nil {
		err = io.EOF
	}
	return max(size, 0), err
}
