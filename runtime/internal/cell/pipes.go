// Package cell runs notebook cells in interpreters that keep their variables, and owns those processes. It knows nothing
// of Jobs.
//
// It speaks to a driver: the program inside that runs the cells, or checks a program's imports.
// A job can take the driver over, so every byte from it is hostile and all that is kept is bounded.
//
// A request, on the driver's descriptor 3, is NAME=VALUE fields that each end in a zero byte, and then an empty field:
//
//	id                       the cell's number
//	code                     the path of its source
//	stdin, stdout, stderr    the paths to open as descriptors 0, 1 and 2
//	workdir, env, arg        for this cell alone; env and arg repeat
//	shown                    the path of a FIFO: after each display, read a byte or its end before printing more; may be absent
//	imports                  the allowed modules, with commas between; absent for any
//
// Replies, on descriptor 4, are JSON objects, one to a line:
//
//	{"started": ID}                 the streams are open
//	{"display": {...}}              a job.Display
//	{"denied": "NAME"}              an import was refused
//	{"exception": {...}}            a job.Exception
//	{"done": ID, "exit_code": N}
package cell

import (
	"errors"
	"io"
	"os"
)

type pipes struct{ replies, requests *os.File }

func (p pipes) Read(data []byte) (int, error)  { return p.replies.Read(data) }
func (p pipes) Write(data []byte) (int, error) { return p.requests.Write(data) }
func (p pipes) Close() error                   { return errors.Join(p.requests.Close(), p.replies.Close()) }

// Pipes returns the host's end of a new channel, and the files that become descriptors 3 and 4 inside. The caller closes
// those once the driver has them. Closing conn ends a read or write that is under way.
func Pipes() (conn io.ReadWriteCloser, inside []*os.File, err error) {
	requestsInside, requests, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	replies, repliesInside, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, requestsInside.Close(), requests.Close())
	}
	conn, inside = pipes{replies, requests}, []*os.File{requestsInside, repliesInside}
	// R can reach a descriptor only by opening /dev/fd/N, which checks the pipe's mode.
	if err := errors.Join(requestsInside.Chmod(0o444), repliesInside.Chmod(0o222)); err != nil {
		return nil, nil, errors.Join(err, conn.Close(), requestsInside.Close(), repliesInside.Close())
	}
	for _, file := range inside {
		file.Fd() // Makes it blocking, as drivers expect.
	}
	return conn, inside, nil
}
