package integration

import (
	"fmt"
	"testing"
	"time"
)

// sessionThatEndsAfter returns one that has no supervisor, and ends once it has been idle for so long.
func (h *home) sessionThatEndsAfter(idle time.Duration) string {
	h.t.Helper()
	id := h.session("--image", "base", "--disk", "64m")
	h.killSupervisor(id)
	h.editRecord(id, func(record fields) { record["idle"] = idle.String() })
	return id
}

func TestSessionWithoutATTLEndsOnlyWhenIdle(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session("--image", "base", "--disk", "64m")
	first := h.show(id)
	if life := first.ExpiresAt.Sub(first.CreatedAt); life < time.Hour-time.Second || life > time.Hour+patience {
		t.Errorf("it has %v to live", life)
	}
	h.must("exec", "--session", id, "sleep", "0.1")
	if later := h.show(id); !later.ExpiresAt.After(first.ExpiresAt) {
		t.Errorf("a step left its end at %v", later.ExpiresAt)
	}

	h.must("session", "rm", id)
	givenTime(t, func(idle time.Duration) error {
		id = h.sessionThatEndsAfter(idle)
		return h.call("exec", "--session", id, "--timeout", "none", "--", "sh", "-c", fmt.Sprint("sleep ", idle.Seconds()*1.5, "; echo outlived")).
			mismatch(0, "outlived\n", "variables were lost")
	})
	eventually(t, "the session has removed itself", func() bool { return len(h.sessionFolders()) == 0 })
	h.cell(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_expired"})
}
