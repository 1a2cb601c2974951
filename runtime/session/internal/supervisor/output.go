package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

const (
	outputPrefix = "output."
	// outputPart is the size of one file of the log. The last two are kept.
	outputPart = 4 << 20
)

// outputLog keeps the end of what a session's background processes print. Each file is named after the offset of its
// first byte, so the count of what was dropped outlives the supervisor.
type outputLog struct {
	folder store.Folder
	mutex  sync.Mutex
	file   *os.File
	start  int64
	size   int64
	// unwritten counts what the host's disk had no room for.
	unwritten int64
}

func (l *outputLog) path(start int64) string {
	return l.folder.Path(outputPrefix + strconv.FormatInt(start, 10))
}

func (l *outputLog) parts() (starts []int64, err error) {
	entries, err := os.ReadDir(l.folder.Path())
	for _, entry := range entries {
		if suffix, isPart := strings.CutPrefix(entry.Name(), outputPrefix); isPart {
			if start, err := strconv.ParseInt(suffix, 10, 64); err == nil {
				starts = append(starts, start)
			}
		}
	}
	slices.Sort(starts)
	return starts, err
}

// Write never fails, since that would end the copying and leave the processes stuck on a full pipe.
func (l *outputLog) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	written := 0
	if l.makeRoom() == nil {
		written, _ = l.file.Write(data)
	}
	l.size += int64(written)
	l.unwritten += int64(len(data) - written)
	return len(data), nil
}

func (l *outputLog) makeRoom() error {
	if l.file != nil && l.size < outputPart {
		return nil
	}
	starts, err := l.parts()
	if err != nil {
		return err
	}
	if l.file != nil {
		_ = l.file.Close()
		l.file, starts = nil, append(starts, l.start+l.size)
	}
	for ; len(starts) > 2; starts = starts[1:] {
		if err := os.Remove(l.path(starts[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(starts) > 0 {
		l.start = starts[len(starts)-1]
	}
	if l.file, err = os.OpenFile(l.path(l.start), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	info, err := l.file.Stat()
	if err == nil {
		l.size = info.Size()
	}
	return err
}

func (l *outputLog) read() (output []byte, dropped int64, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	starts, err := l.parts()
	if len(starts) == 0 {
		return nil, l.unwritten, err
	}
	for _, start := range starts {
		part, err := os.ReadFile(l.path(start))
		if err != nil {
			return nil, 0, err
		}
		output = append(output, part...)
	}
	return output, starts[0] + l.unwritten, nil
}

func (s *supervisor) logs(*client, wire.Request) (reply wire.Reply, err error) {
	reply.Logs, reply.Size, err = s.output.read()
	return reply, err
}
