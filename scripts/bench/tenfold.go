package main

import (
	"fmt"
	"strings"

	"github.com/hutch/hutch/runtime/job"
)

// tenfoldCost is the most that ten times the input may cost.
const tenfoldCost = 12

func init() {
	register(
		benchmark{name: "tenfold-job", rounds: 3, prepare: tenfoldJobs("MB of inputs", 20, func(megabytes int) job.Job {
			j := job.Job{Command: []string{"true"}, Limits: job.Limits{Memory: 1 << 30}}
			for i := range 100 * megabytes {
				j.Files = append(j.Files, job.Input{Path: fmt.Sprint(i), Content: strings.Repeat("0123456789", 1000)})
			}
			return j
		})},
		benchmark{name: "tenfold-inline", rounds: 3, prepare: tenfoldJobs("MB inline", 4, func(megabytes int) job.Job {
			return job.Job{Command: []string{"sh", "-c", fmt.Sprintf("head -c %dM /dev/urandom >f", megabytes)}, Collect: job.Collect{Store: new(false)}}
		})},
		benchmark{name: "tenfold-cases", rounds: 3, prepare: tenfoldJobs("cases", 50, func(count int) job.Job {
			return job.Job{Command: []string{"cat"}, Cases: make([]job.Case, count)}
		})},
	)
}

// tenfoldJobs compares a Job of the usual size with one that is ten times as large.
func tenfoldJobs(unit string, usual int, sized func(int) job.Job) func(*lab) ([]side, error) {
	return func(l *lab) (sides []side, _ error) {
		for _, size := range []int{10 * usual, usual} {
			file := fmt.Sprint(size, ".json")
			if err := l.writeJobs(file, []job.Job{sized(size)}); err != nil {
				return nil, err
			}
			const passes = `"$0" run --job "$1" >result.json && head -c 100 result.json | grep -q '"status":"ok"'`
			sides = append(sides, side{name: fmt.Sprint(size, " ", unit), run: func() (sample, error) {
				s, err := measure(l.host("sh", "-c", passes, l.Binary, file))
				s.memory = 0 // A child's peak starts from that of this process, which has held the Job.
				return s, err
			}})
		}
		sides[1].atMost = tenfoldCost
		return sides, nil
	}
}
