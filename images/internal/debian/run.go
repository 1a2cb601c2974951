package debian

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/hutch/hutch/internal/host"
)

const (
	searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// quotedLines is how much of a failed command's output its error holds.
	quotedLines = 12
)

type command struct {
	args, env []string
	dir       string
	log       func(line string)
}

// run starts a command as root, with no network, in namespaces that end with hutch. So no mount or process outlives even a SIGKILL.
func run(ctx context.Context, c command) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-ec", `umask 022; mount -t proc proc /proc; "$@"`, "sh"}, c.args...)...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = c.env, c.dir, namespaces()
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	runtime.LockOSThread() // The signal comes when the thread that forked ends.
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the build in namespaces of its own (\"hutch doctor\" says what this host lacks): %w", err)
	}
	tail := follow(out, c.log)
	if err := cmd.Wait(); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w, after:\n%s", err, strings.Join(tail, "\n"))
	}
	return nil
}

func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig: syscall.SIGKILL, Setsid: true,
	}
	if host.Rootless() {
		// Owners then come out as layers hold them. The user's own id is mapped too, so that root can enter the store.
		ids := []syscall.SysProcIDMap{{HostID: host.LayerIDBase(), Size: host.IDCount}, {ContainerID: host.IDCount, Size: 1}}
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = ids, ids, true
		attr.Credential = &syscall.Credential{}
	}
	return attr
}

// follow passes on each line of output, and returns the last few.
func follow(out io.Reader, log func(string)) (tail []string) {
	for lines := bufio.NewReader(out); ; {
		raw, _, err := lines.ReadLine()
		if err != nil {
			return tail
		}
		line := strings.TrimSpace(string(raw))
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if line != "" {
			log(line)
			tail = append(tail[max(0, len(tail)+1-quotedLines):], line)
		}
	}
}
