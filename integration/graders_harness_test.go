package integration

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// grades sends a request with the key, whose answer must have this status and be as described.
func (s *server) grades(status int, route string, body any, w want) result {
	s.t.Helper()
	answer := result{raw: s.answers(status, "", route, headers{"Authorization": s.key}, body)}
	for key, wanted := range w {
		got, holds := answer.compare(key, asJSON(wanted))
		if wanted == nil { // The comparison knows only a Result's fields.
			got = answer.at(key)
			holds = got == nil
		}
		if !holds {
			s.t.Errorf("%s with %.300s: %s: want %.200s, got %.200s in %.1500s", route, shown(body), key, shown(wanted), shown(got), answer.raw)
		}
	}
	return answer
}

// metric returns the value on one line of /metrics, or 0.
func (s *server) metric(name string) int {
	s.t.Helper()
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\d+)$`).FindStringSubmatch(s.answers(200, "", "GET /metrics", s.keyed(), nil))
	if found == nil {
		return 0
	}
	value, _ := strconv.Atoi(found[1])
	return value
}

func (s *server) awaitMetric(name string, value int) {
	s.t.Helper()
	eventually(s.t, name+" is "+strconv.Itoa(value), func() bool { return s.metric(name) == value })
}

// begin posts a request, and does not wait. Its response comes on the channel, unless the client leaves first.
func (s *server) begin(path string, body any) (responses chan *http.Response, leave func()) {
	ctx, leave := context.WithCancel(context.Background())
	s.t.Cleanup(leave)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/key/"+s.key+path, strings.NewReader(jobLine(s.t, body)))
	check(s.t, err)
	responses = make(chan *http.Response, 1)
	go func() {
		defer close(responses)
		if response, err := s.client.Do(request); err == nil {
			responses <- response
		}
	}()
	return responses, leave
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// over returns the fields with some more.
func over(base, more fields) fields {
	maps.Copy(base, more)
	return base
}

// verlRequest has every field that verl sends.
func verlRequest(language, code string, more fields) fields {
	return over(fields{
		"compile_timeout": 200, "run_timeout": 200, "code": code, "stdin": nil, "memory_limit_MB": 1024, "language": language, "files": fields{}, "fetch_files": []string{},
	}, more)
}

func pistonRequest(language, code string, more fields) fields {
	return over(fields{"language": language, "version": "*", "files": []fields{{"content": code}}, "run_timeout": 200_000, "compile_timeout": 200_000}, more)
}

func judge0Request(language int, code string, more fields) fields {
	return over(fields{"language_id": language, "source_code": code, "cpu_time_limit": 200, "wall_time_limit": 200}, more)
}

const (
	judge0Bash, judge0C, judge0CPP, judge0Python = 46, 50, 54, 71

	addingCPP     = "#include <cstdio>\n#warning mind this\nint main() { int a, b, concept; scanf(\"%d %d\", &a, &b); printf(\"%d\\n\", a + b); }"
	crashingC     = "int main(void) { return *(volatile int *)0; }"
	hoggingPython = "x = b'x' * (400 << 20)"
)

func newGradingServer(t *testing.T, flags ...string) *server {
	t.Helper()
	t.Parallel()
	needRoot(t)
	return newHome(t, "base", "python", "c", "java", "go", "polyglot").serve(flags...)
}
