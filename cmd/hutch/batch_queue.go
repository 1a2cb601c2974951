package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/hutch/hutch/runtime/job"
)

const (
	// A batch reads ahead by readAhead bytes, and counts each line as at least lineWeight: so by 256 lines at most.
	// Reading ahead is what lets a request to cancel pass the jobs that wait.
	readAhead  = 64 << 20
	lineWeight = readAhead / 256
	// heldResults bounds the bytes that wait for an earlier Result under --ordered.
	heldResults = 64 << 20
)

// batchQueue starts jobs in the order of their lines, and prints their Results.
type batchQueue struct {
	run      func(context.Context, job.Job) (job.Result, error)
	ordered  bool
	progress *batchProgress

	window, held *semaphore.Weighted
	windowSize   int64
	workers      chan struct{}
	answering    sync.WaitGroup

	printing sync.Mutex
	out      io.Writer

	mutex   sync.Mutex
	cancels map[int]context.CancelFunc
	// lastIn holds the turn of the latest line that waits or runs: by session, or under "" for the workers.
	lastIn map[string]turn
}

// A turn is closed when the next in line may go.
type turn chan struct{}

func newBatchQueue(workers int, ordered bool, out io.Writer, progress *batchProgress) *batchQueue {
	size := readAhead + int64(workers)*lineWeight
	return &batchQueue{
		ordered: ordered, progress: progress, out: out, workers: make(chan struct{}, workers),
		window: semaphore.NewWeighted(size), windowSize: size, held: semaphore.NewWeighted(heldResults),
		cancels: map[int]context.CancelFunc{}, lastIn: map[string]turn{},
	}
}

// serve answers every line that it reads. When ctx ends it reads no more, and the rest are cancelled.
func (q *batchQueue) serve(ctx context.Context, lines *batchLines) error {
	defer q.answering.Wait()
	read := make(chan batchLine)
	var ended error // holds once read is closed
	go func() {
		defer close(read)
		for {
			line, err := lines.next()
			if err != nil {
				ended = err
				return
			}
			read <- line
		}
	}()
	var lastPrinted turn
	for index := 0; ; {
		var line batchLine
		var more bool
		select {
		case line, more = <-read:
		case <-ctx.Done():
			return nil
		}
		switch {
		case !more && errors.Is(ended, io.EOF):
			return nil
		case !more:
			return ended
		case line.cancel != nil:
			q.cancel(*line.cancel)
		default:
			lastPrinted = q.add(ctx, index, line, lastPrinted)
			index++
		}
	}
}

// add waits for room, and returns the turn that is closed once the line's Result is printed.
func (q *batchQueue) add(ctx context.Context, index int, line batchLine, lastPrinted turn) turn {
	weight := min(max(int64(line.size), lineWeight), q.windowSize)
	_ = q.window.Acquire(context.WithoutCancel(ctx), weight) // Cancelled jobs soon make room.
	ctx, cancel := context.WithCancel(ctx)
	lane, mine, printed := line.job.SessionID, make(turn), make(turn)
	if line.job.Background {
		lane += " background" // It waits for no step.
	}
	q.mutex.Lock()
	before := q.lastIn[lane]
	q.cancels[index], q.lastIn[lane] = cancel, mine
	q.mutex.Unlock()
	q.progress.add()

	q.answering.Go(func() {
		defer q.window.Release(weight)
		defer close(printed)
		result, release := q.answer(ctx, line, before, func() { q.pass(lane, before, mine) })
		q.cancel(index)
		result.Index = &index
		q.print(result, release, lastPrinted)
	})
	return printed
}

// answer runs a line when its turn has come. A session's steps go one after another, and take no worker.
func (q *batchQueue) answer(ctx context.Context, line batchLine, before turn, pass func()) (result job.Result, release func()) {
	pass, release = sync.OnceFunc(pass), func() {}
	defer pass()
	if line.err != nil {
		return job.ErrorResult(line.job, line.err), release
	}
	if before != nil {
		select {
		case <-before:
		case <-ctx.Done():
		}
	}
	if line.job.SessionID == "" {
		select {
		case q.workers <- struct{}{}:
			release = sync.OnceFunc(func() { <-q.workers })
		case <-ctx.Done():
		}
		pass()
	}
	result, _ = q.run(ctx, line.job) // The Result reports the error too.
	return result, release
}

// pass lets the next in a lane go, but not before the line ahead has.
func (q *batchQueue) pass(lane string, before, mine turn) {
	go func() {
		if before != nil {
			<-before
		}
		close(mine)
		q.mutex.Lock()
		defer q.mutex.Unlock()
		if q.lastIn[lane] == mine {
			delete(q.lastIn, lane)
		}
	}()
}

// print keeps the job's worker until the Result is out, or has room to wait. So a slow reader slows the batch.
func (q *batchQueue) print(result job.Result, release func(), lastPrinted turn) {
	defer release()
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		failure := job.ErrorResult(job.Job{ID: result.ID}, err)
		failure.Index = result.Index
		result = failure
		_ = encoder.Encode(failure)
	}
	if size := int64(text.Len()); q.ordered && lastPrinted != nil {
		if q.held.TryAcquire(size) {
			defer q.held.Release(size)
			release()
		}
		<-lastPrinted
	}
	q.printing.Lock()
	defer q.printing.Unlock()
	_, _ = q.out.Write(text.Bytes()) // A failure ends the batch's context.
	q.progress.count(result.Status)
}

func (q *batchQueue) cancel(index int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if cancel := q.cancels[index]; cancel != nil {
		cancel()
		delete(q.cancels, index)
	}
}
