package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/hutch/hutch/images"
)

const (
	barWidth       = 24
	terminalPace   = 100 * time.Millisecond
	logPace        = 10 * time.Second
	eraseLine      = "\r\x1b[K"
	fallbackColumn = 80
)

// progressLine shows each stage on stderr. Below it a terminal has one line that changes; a log gets a line now and then.
type progressLine struct {
	quiet, terminal, drawn bool
	stage                  string
	shown                  time.Time
}

func newProgressLine(quiet bool) *progressLine {
	return &progressLine{quiet: quiet, terminal: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (p *progressLine) show(now images.Progress) {
	switch {
	case now.Warning != "":
		p.clear()
		notify("warning: %s", now.Warning)
	case p.quiet || now.Stage == "":
		p.clear()
	case now.Stage != p.stage:
		p.clear()
		notify("%s", now.Stage)
		p.stage, p.shown = now.Stage, time.Now()
	case now.Detail == "" && now.Done == 0:
	case p.terminal && (!p.drawn || time.Since(p.shown) > terminalPace):
		width, _, err := term.GetSize(int(os.Stderr.Fd()))
		if err != nil || width < 4 {
			width = fallbackColumn
		}
		fmt.Fprintf(os.Stderr, "%s  %.*s", eraseLine, width-3, describeProgress(now))
		p.drawn, p.shown = true, time.Now()
	case time.Since(p.shown) > logPace:
		fmt.Fprintf(os.Stderr, "  %.200s\n", describeProgress(now))
		p.shown = time.Now()
	}
}

func (p *progressLine) clear() {
	if p.drawn {
		fmt.Fprint(os.Stderr, eraseLine)
		p.drawn = false
	}
}

func describeProgress(now images.Progress) string {
	switch {
	case now.Detail != "":
		return printable(now.Detail)
	case now.Total <= 0:
		return formatSize(now.Done)
	}
	filled := int(barWidth * min(float64(now.Done)/float64(now.Total), 1))
	return fmt.Sprintf("[%-*s] %s of %s", barWidth, strings.Repeat("=", filled), formatSize(now.Done), formatSize(now.Total))
}
