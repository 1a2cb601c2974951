package fault

import (
	"bytes"
	"io"
	"net/http"

	"github.com/hutch/hutch/internal/strictjson"
)

// Decode reads a JSON body, which may be empty. It refuses a field that target lacks, so that none is ignored.
func Decode(r *http.Request, target any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil && Of(err).Status != http.StatusRequestEntityTooLarge && Of(err).Status != http.StatusTooManyRequests {
		return Invalid("the request did not arrive whole: %v: send it again", err)
	} else if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if problem := strictjson.Decode(body, target); problem != nil {
		return Invalid("hutch cannot honour this request: %s", problem.Message)
	}
	return nil
}
