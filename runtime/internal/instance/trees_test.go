package instance

import (
	"testing"
	"testing/synctest"

	"github.com/hutch/hutch/runtime/internal/process"
)

// A program can ask for sudo before its Start has returned. If its tree is not found then, it waits for ever.
func TestTreesIncludesOneThatIsStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := newProcesses(&Instance{})
		if err != nil {
			t.Fatal(err)
		}
		finish, listed := make(chan struct{}), make(chan int, 1)
		go func() {
			_ = p.whileThawed(func() error {
				<-finish
				p.mutex.Lock()
				defer p.mutex.Unlock()
				p.held[&process.Process{}] = true
				return nil
			})
		}()
		synctest.Wait()
		go func() { listed <- len(p.trees()) }()
		synctest.Wait()
		close(finish)
		if count := <-listed; count != 1 {
			t.Errorf("got %d trees", count)
		}
	})
}
