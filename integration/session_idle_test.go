package integration

import (
	"testing"
	"time"
)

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

	h.killSupervisor(id)
	h.editRecord(id, func(record fields) { record["idle"] = "3s" })
	expectOutput(t, h.call("exec", "--session", id, "--", "sh", "-c", "sleep 5; echo outlived"), 0, "outlived\n", "variables were lost")
	eventually(t, "the session has removed itself", func() bool { return len(h.sessionFolders()) == 0 })
	h.cell(id, "true").expect(t, want{"status": "invalid_job", "reason": "session_expired"})
}
