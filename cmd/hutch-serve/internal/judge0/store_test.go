package judge0

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyFinishedSubmissionsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(time.Hour, 2*overhead)
		expect := func(want string) {
			t.Helper()
			synctest.Wait()
			var held strings.Builder
			for _, token := range []string{"w", "a", "b", "c"} {
				if _, found := s.get(token); found {
					held.WriteString(token)
				}
			}
			if held.String() != want {
				t.Errorf("the store holds %q, not %q", &held, want)
			}
		}
		s.put(submission{token: "w"})
		for _, token := range []string{"a", "b", "c"} {
			s.put(submission{token: token, finished: time.Now()})
			time.Sleep(time.Minute)
		}
		expect("wbc")
		time.Sleep(58*time.Minute + time.Second)
		expect("wc")
		time.Sleep(time.Minute)
		expect("w")
	})
}
