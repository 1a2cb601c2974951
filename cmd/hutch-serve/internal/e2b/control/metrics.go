package control

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

const (
	// sampleTime is how long the processor's use is watched.
	sampleTime = 100 * time.Millisecond
	// sampleAge is how far from a range's ends, in seconds, a sample still counts. E2B takes one in so many.
	sampleAge = 5
)

type metric struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int       `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	MemCache      int64     `json:"memCache"`
	DiskUsed      int64     `json:"diskUsed"`
	DiskTotal     int64     `json:"diskTotal"`
}

// metrics gives one sample, taken now. A history would cost every idle sandbox processor time.
func metrics(w http.ResponseWriter, r *http.Request, box *sandboxes.Sandbox) error {
	query, began := r.URL.Query(), time.Now()
	start, startErr := strconv.ParseInt(cmp.Or(query.Get("start"), "0"), 10, 64)
	end, endErr := strconv.ParseInt(cmp.Or(query.Get("end"), strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if startErr != nil || endErr != nil {
		return fault.Invalid("start and end must be Unix times in seconds")
	} else if began.Unix()+sampleAge < start || began.Unix()-sampleAge > end {
		httpserver.JSON(w, http.StatusOK, []metric{})
		return nil
	}
	before, err := box.Session.Usage(r.Context())
	if err != nil {
		return err
	}
	time.Sleep(sampleTime)
	after, err := box.Session.Usage(r.Context())
	if err != nil {
		return err
	}
	share := (after.CPU - before.CPU).Seconds() / time.Since(began).Seconds() / box.Limits.CPUs
	httpserver.JSON(w, http.StatusOK, []metric{{
		Timestamp: began.UTC().Truncate(time.Millisecond), TimestampUnix: began.Unix(), CPUCount: cpuCount(box.Description), CPUUsedPct: 100 * min(max(share, 0), 1),
		MemUsed: after.MemoryBytes, MemTotal: int64(box.Limits.Memory), DiskUsed: after.DiskBytes, DiskTotal: int64(box.Limits.Disk),
	}})
	return nil
}
