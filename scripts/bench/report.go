package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const rowFormat = "%-24s %-26s %10s %10s %10s %9s %11s  %s\n"

func printHeader() {
	fmt.Printf(rowFormat, "benchmark", "side", "median", "p99", "CPU", "memory", "hutch/this", "target")
}

// report prints a row for each side, of which the first is hutch's, and returns the targets that were missed.
func report(name string, summaries []summary) error {
	var missed []error
	for i, s := range summaries {
		var ratioText string
		var verdicts []string
		judge := func(target string, met bool) {
			verdict := target + ": met"
			if !met {
				verdict = target + ": MISSED"
				missed = append(missed, fmt.Errorf("missed the target of %s (%s)", target, s.name))
			}
			verdicts = append(verdicts, verdict)
		}
		cost, ratio := duration(s.wall), summaries[0].wall.Seconds()/s.wall.Seconds()
		if s.disk > 0 {
			cost, ratio = megabytes(s.disk), float64(summaries[0].disk)/float64(s.disk)
		}
		if i > 0 {
			name, ratioText = "", fmt.Sprintf("%.2f", ratio)
		}
		if s.atMost > 0 {
			judge(fmt.Sprintf("at most %g", s.atMost), ratio <= s.atMost)
		}
		if s.addsAtMost > 0 {
			judge(fmt.Sprintf("adds at most %v", s.addsAtMost), summaries[0].wall-s.wall <= s.addsAtMost)
		}
		if s.maxMemory > 0 {
			judge("under "+megabytes(s.maxMemory), s.memory > 0 && s.memory < s.maxMemory)
		}
		if s.note != "" {
			verdicts = append(verdicts, s.note)
		}
		fmt.Printf(rowFormat, name, s.name, cost, duration(s.p99), duration(s.cpu), megabytes(s.memory), ratioText, strings.Join(verdicts, ", "))
	}
	return errors.Join(missed...)
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "-"
	case d < time.Second:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func megabytes(bytes int64) string {
	if bytes == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
