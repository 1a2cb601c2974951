package jobs

import "testing"

func TestClientsTakeTurns(t *testing.T) {
	q := newQueue(1)
	holder, places := q.join("first", 0), map[string]*place{}
	for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "c1"} {
		places[name] = q.join(name[:1], 0)
	}
	q.leave(places["a2"])
	for _, name := range []string{"a1", "b1", "c1", "a3", "b2", "a4"} {
		q.leave(holder)
		if holder = places[name]; holder.line != nil {
			t.Fatalf("it is not the turn of %s", name)
		}
	}
	if waiting, running := q.count(); waiting != 0 || running != 1 || len(q.lines) != 0 {
		t.Errorf("%d wait in %d lines, and %d run", waiting, len(q.lines), running)
	}
}

func TestLargeJobsFillTheQueueSooner(t *testing.T) {
	q := newQueue(0)
	large := q.join("a", maxWaitingBytes)
	if large == nil || q.join("a", 1) != nil || q.join("b", maxWaitingBytes) == nil || q.join("c", 1) != nil {
		t.Fatal("the bytes that wait are not bounded as they should be")
	}
	if q.leave(large); q.join("c", 1) == nil {
		t.Error("a job that left still counts")
	}
}
