package pool

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestGateHoldsJobsBackForWorkersAndMemory(t *testing.T) {
	for name, c := range map[string]struct {
		workers int
		sizes   []int64
		atOnce  int
	}{
		"workers":                    {2, []int64{1, 1, 1}, 2},
		"memory":                     {9, []int64{40, 40, 40}, 2},
		"too large a job runs alone": {9, []int64{500, 1}, 1},
		"no job passes a large one":  {9, []int64{40, 90, 1}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, entered := newGate(c.workers, func() int64 { return reserve + 100 }), make(chan func(), len(c.sizes))
				for _, size := range c.sizes {
					go func() {
						leave, _ := g.enter(context.Background(), size)
						entered <- leave
					}()
					synctest.Wait()
				}
				if len(entered) != c.atOnce {
					t.Errorf("%d got in, want %d", len(entered), c.atOnce)
				}
				for range c.sizes {
					(<-entered)()
				}
			})
		})
	}
}
