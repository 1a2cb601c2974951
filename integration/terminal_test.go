package integration

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// console is a user's terminal, with hutch running on it.
type console struct {
	t             *testing.T
	cmd           *exec.Cmd
	master, slave *os.File
	before        unix.Termios

	mutex  sync.Mutex
	unseen string
}

func (h *home) atAConsole(args ...string) *console {
	h.t.Helper()
	master, slave, err := pty.Open()
	check(h.t, err)
	h.t.Cleanup(func() { _, _ = slave.Close(), master.Close() })
	c := &console{t: h.t, cmd: h.command(args...), master: master, slave: slave}
	c.resize(30, 100)
	c.before = c.modes()
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(h.t, c.cmd.Start())
	go func() {
		for buffer, err := make([]byte, 4096), error(nil); err == nil; {
			var size int
			size, err = master.Read(buffer)
			c.mutex.Lock()
			c.unseen += string(buffer[:size])
			c.mutex.Unlock()
		}
	}()
	return c
}

func (c *console) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(c.slave.Fd()), unix.TCGETS)
	check(c.t, err)
	return *modes
}

func (c *console) resize(rows, cols uint16) {
	check(c.t, pty.Setsize(c.master, &pty.Winsize{Rows: rows, Cols: cols}))
}

// press types keys, and waits until the screen has been sent the text. It returns what had come by then.
func (c *console) press(keys, text string) (unseen string) {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	check(c.t, err)
	if !within(patience/2, func() (found bool) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		_, rest, found := strings.Cut(c.unseen, text)
		if unseen = c.unseen; found {
			c.unseen = rest
		}
		return found
	}) {
		c.t.Fatalf("after %q there is no %q in %q", keys, text, unseen)
	}
	return unseen
}

// expectEnd also checks that the terminal is as it was.
func (c *console) expectEnd(code int) {
	c.t.Helper()
	_ = c.cmd.Wait()
	if got := c.cmd.ProcessState.ExitCode(); got != code || c.modes() != c.before {
		c.t.Errorf("the code is %d, and the modes went from %+v to %+v", got, c.before, c.modes())
	}
}

func TestLiveTerminalHasSizesSignalsAndJobControl(t *testing.T) {
	t.Parallel()
	use := func(c *console) {
		const prompt = "user@hutch:~$ "
		c.press("", prompt)
		c.press("stty size; stat -c 'by %U' $(tty)\r", "30 100\r\nby user")
		c.press(`sh -c 'trap "stty size; exit" WINCH; echo $((6*7)); while :; do sleep 0.1; done'`+"\r", "42\r\n")
		c.resize(40, 120)
		c.press("", "40 120")
		c.press(`sh -c 'echo $((7*7)); exec sleep 600'`+"\r", "49\r\n")
		c.press("\x1a", "Stopped")
		c.press("bg; jobs\r", "Running")
		c.press("kill %1; sh -c 'echo $((8*8)); exec sleep 600'\r", "64\r\n")
		c.press("\x03", prompt)
		c.press("echo code $?; exit 7\r", "code 130")
		c.expectEnd(7)
	}
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		use(h.atAConsole(withFlags(place, "exec", "-t", "-e", "HISTFILE=", "--", "bash")...))
		if place != nil {
			use(h.atAConsole("session", "shell", place[1]))
			h.step(place[1], "true").expect(t, want{"changes": fields{}})
		}
	})
}

func TestTerminalRunsFullScreenPrograms(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	id := h.session("--image", "python", "--env", "PATH=/own:/usr/bin")
	c := h.atAConsole("session", "shell", id)
	c.press("echo $PATH; seq 1000 >numbers; vi notes\r", "/own:/usr/bin\r\n")
	c.press("", "New")
	c.press("ihéllo\x1b:wq\r", "$ ")
	c.press("less numbers\r", "29\r\n")
	c.press("G", "1000")
	c.press("q", "$ ")
	c.press("top\r", "COMMAND")
	c.press("q", "$ ")
	c.press("python3\r", ">>> ")
	c.press("6 * 7\r", "42")
	c.press("", ">>> ")
	c.press("\x1b[A + 1\r", "43")
	c.press("", ">>> ") // Until then the terminal is in line mode, and it forgets a Ctrl-D when that changes.
	c.press("\x04", "$ ")
	h.step(id, "cat notes").expect(t, want{"stdout": "héllo\n"}) // The shell holds up no step.

	check(t, c.cmd.Process.Kill())
	_ = c.cmd.Wait()
	eventually(t, "the shell has ended with its client", func() bool { return !h.ps(id)[0].Running })
}

func TestTerminalIsRestoredOnEveryWayOut(t *testing.T) {
	t.Parallel()
	const editor, undone = `printf '\033[?1049h\033[?25lready'; sleep 600`, "\x1b[?1049l\x1b[?25h"
	// Under nohup, hutch would inherit an ignored SIGHUP. One that is caught here is the default there.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangUps) })
	eachPlace(t, func(t *testing.T, h *home, place []string) {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT} {
			c := h.atAConsole(withFlags(place, "exec", "--tty", "--", "sh", "-c", editor)...)
			c.press("", "ready")
			if c.modes() == c.before {
				t.Error("the terminal is not raw")
			}
			check(t, c.cmd.Process.Signal(signal))
			c.press("", undone)
			c.expectEnd(128 + int(signal))
		}
		givenTime(t, func(limit time.Duration) error {
			c := h.atAConsole(withFlags(place, "exec", "-t", "-t", limit.String(), "--", "sh", "-c", editor)...)
			c.expectEnd(124)
			_, err := c.slave.WriteString("that was all")
			check(t, err)
			if sent := c.press("", "that was all"); !strings.Contains(sent, undone) {
				return fmt.Errorf("the terminal was sent %q", sent)
			}
			return nil
		})
		h.atAConsole(withFlags(place, "exec", "-t", "absent")...).expectEnd(127)
		if place != nil {
			process := h.start(place[1], "read word; stty size; "+editor, "-t")
			c := h.atAConsole("session", "attach", place[1], process)
			eventually(t, "the terminal is raw", func() bool { return c.modes() != c.before })
			c.press("word", "word")
			c.press("\r", "30 100")
			c.press("", "ready")
			c.press("\x1d", undone)
			if c.expectEnd(0); !h.ps(place[1])[0].Running {
				t.Error("leaving has ended the process")
			}
		}
	})
}

func TestIsolationOfTheUsersTerminal(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	c := h.atAConsole("exec", "-t", "--user", "root", "--", "sh", "-c", `stat -Lc 'on %d.' /dev/stdin /dev/pts; stty -opost; printf '<\033[6n\033]52;c;aGk=\a>'`)
	var own unix.Stat_t
	check(t, unix.Fstat(int(c.slave.Fd()), &own))
	eventually(t, "it has printed", func() bool {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		return strings.Contains(c.unseen, ">")
	})
	c.mutex.Lock()
	if lines := strings.Fields(c.unseen); len(lines) != 5 || lines[1] != lines[3] || lines[1] == shown(own.Dev)+"." || lines[4] != "<>" {
		t.Errorf("the terminal on %d was sent %q", own.Dev, c.unseen)
	}
	c.mutex.Unlock()
	c.expectEnd(0)
}

func TestTerminalOfAJob(t *testing.T) {
	t.Parallel()
	eachPath(t, []string{"python"}, func(t *testing.T, _ *home, run runner) {
		const code = "import os, sys; print(os.get_terminal_size()[::-1], os.environ['TERM'], file=sys.stderr); print(len(sys.stdin.read()), 'x' * 300000, 'end')"
		j := fields{"language": "python", "code": code, "tty": true}
		run(j).expect(t, want{"stdout has": "(24, 80) xterm-256color\r\n0 xx", "stdout_bytes": 300033, "stderr": ""})
		run(merged(j, fields{"tty": fields{"rows": 5, "cols": 6}, "stdin": "abc"})).expect(t, want{"stdout has": "(5, 6) xterm-256color\r\n3 xx"})
		run(merged(j, fields{"tty": false})).expect(t, want{"status": "failed"})
		for _, wrong := range []any{"yes", fields{"rows": 0, "cols": 0}, fields{"rows": -1}, fields{"lines": 3}} {
			run(merged(j, fields{"tty": wrong})).expect(t, want{"status": "invalid_job", "message has": "tty"})
		}
	})
}
