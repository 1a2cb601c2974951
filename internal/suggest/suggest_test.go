package suggest

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"memory", "timeout", "cpus", "cpu_time"}
	for word, want := range map[string]string{"memroy": "memory", "TIMEOUT": "timeout", "cpu": "cpus", "cputime": "cpu_time"} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
