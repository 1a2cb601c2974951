package buildcache

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

func TestOneOfManyBuildsAndAFailureIsNotKept(t *testing.T) {
	var (
		builds, hits atomic.Int64
		callers      sync.WaitGroup
	)
	cache := New(1 << 20)
	for range 20 {
		callers.Go(func() {
			files, _ := cache.Get(t.Context(), Key{}, func(int64) []File {
				if builds.Add(1) == 1 {
					return nil
				}
				return []File{{Path: "main"}}
			})
			hits.Add(int64(len(files)))
		})
	}
	if callers.Wait(); builds.Load() != 2 || hits.Load() != 18 {
		t.Errorf("%d built, and %d were given the files", builds.Load(), hits.Load())
	}
}

func TestBuildsThatAreNeverKeptDoNotQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var callers sync.WaitGroup
		cache, began := New(1<<20), time.Now()
		for range 20 {
			callers.Go(func() {
				_, _ = cache.Get(t.Context(), Key{}, func(int64) []File { time.Sleep(time.Minute); return nil })
			})
		}
		if callers.Wait(); time.Since(began) > 3*time.Minute {
			t.Errorf("the builds took %v", time.Since(began))
		}
	})
}

func TestAWaitCanBeCancelled(t *testing.T) {
	cache := New(1 << 20)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = cache.Get(t.Context(), Key{}, func(int64) []File {
		if _, err := cache.Get(ctx, Key{}, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v", err)
		}
		return nil
	})
}

func TestTheLeastRecentlyUsedIsForgotten(t *testing.T) {
	const size = 100 << 10
	cache := New(4*size + size/2)
	held := func(key byte) bool {
		files, _ := cache.Get(t.Context(), Key{key}, func(int64) []File { return []File{{Content: make([]byte, size)}} })
		return files != nil
	}
	for _, key := range []byte{1, 2, 3, 4, 1, 5} {
		held(key)
	}
	if !held(1) || !held(3) || held(2) {
		t.Error("another was forgotten")
	}
}

func TestAKeyFollowsAllThatABuildSees(t *testing.T) {
	keys := map[Key]bool{}
	for _, inputs := range []fstest.MapFS{
		{},
		{"a": {}},
		{"b": {}},
		{"a": {Data: []byte("x")}},
		{"a": {Mode: 0o755}},
		{"a/b": {}},
		{"a": {Mode: fs.ModeSymlink, Data: []byte("x")}},
		{"a": {Mode: fs.ModeSymlink, Data: []byte("y")}},
	} {
		for _, settings := range [][]string{{"a", "b"}, {"a b"}} {
			key, err := KeyOf(settings, inputs)
			if again, _ := KeyOf(settings, inputs); err != nil || keys[key] || again != key {
				t.Errorf("%q with %v has no key of its own (%v)", settings, inputs, err)
			}
			keys[key] = true
		}
	}
}

func TestOnlyRegularFilesThatFitAreRead(t *testing.T) {
	program := &fstest.MapFile{Data: make([]byte, 64<<10), Mode: 0o755}
	if files := Read(fstest.MapFS{"a/main": program}, 100<<10); len(files) != 1 || files[0].Path != "a/main" || files[0].Mode != 0o755 {
		t.Errorf("%d files were read", len(files))
	}
	if Read(fstest.MapFS{"a": program, "b": program}, 100<<10) != nil || Read(fstest.MapFS{"a": {Mode: fs.ModeSymlink, Data: []byte("b")}, "b": {}}, 1<<20) != nil {
		t.Error("too much, or a link, was read")
	}
}
