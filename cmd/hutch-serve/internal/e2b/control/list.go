package control

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/httpserver"
)

const largestPage = 100

func (p plane) list(w http.ResponseWriter, r *http.Request) error {
	found, err := p.find(r.URL.Query())
	if err == nil {
		found, err = page(w, r.URL.Query(), found, func(l listed) (time.Time, string) { return l.StartedAt, l.SandboxID })
	}
	if err == nil {
		httpserver.JSON(w, http.StatusOK, found)
	}
	return err
}

// listRunning is the route of older SDKs, which has no pages.
func (p plane) listRunning(w http.ResponseWriter, r *http.Request) error {
	found, err := p.find(url.Values{"metadata": r.URL.Query()["metadata"], "state": {"running"}})
	if err == nil {
		httpserver.JSON(w, http.StatusOK, found)
	}
	return err
}

func (p plane) find(query url.Values) ([]listed, error) {
	matches, err := parseFilter(query)
	if err != nil {
		return nil, err
	}
	all, err := p.registry.List()
	found := []listed{}
	for _, d := range all {
		if matches(d) {
			found = append(found, summarize(d))
		}
	}
	return found, err
}

func parseFilter(query url.Values) (func(sandboxes.Description) bool, error) {
	metadata, err := url.ParseQuery(query.Get("metadata"))
	if err != nil {
		return nil, fault.Invalid("metadata: %v: write KEY=VALUE&KEY=VALUE", err)
	}
	var after time.Time
	if written := query.Get("startedAfter"); written != "" && after.UnmarshalText([]byte(written)) != nil {
		return nil, fault.Invalid("startedAfter: %.80q is no time: write one such as 2026-01-31T12:00:00Z", written)
	}
	states := strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	if slices.ContainsFunc(states, func(state string) bool { return state != "running" && state != "paused" }) {
		return nil, fault.Invalid("state: choose from running and paused")
	}
	template := query.Get("template")
	return func(d sandboxes.Description) bool {
		for key := range metadata {
			if value, has := d.Metadata[unescape(key)]; !has || value != unescape(metadata.Get(key)) {
				return false
			}
		}
		return !d.CreatedAt.Before(after) && (len(states) == 0 || slices.Contains(states, stateOf(d))) && cmp.Or(template, d.Template) == d.Template
	}, nil
}

// unescape undoes the second of the two escapings that the SDKs give metadata.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// page sorts the items, and returns those after the query's token. The token is the last item's place in that order,
// so a list that changes between two pages repeats and skips nothing.
func page[T any](w http.ResponseWriter, query url.Values, items []T, identify func(T) (time.Time, string)) ([]T, error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(largestPage)))
	direction := map[string]int{"": -1, "desc": -1, "asc": 1}[query.Get("order")]
	if err != nil || limit < 1 || direction == 0 {
		return nil, fault.Invalid("limit must be a number from 1, and order asc or desc")
	}
	place := func(item T) string {
		created, id := identify(item)
		return fmt.Sprintf("%020d-%s", created.UnixNano(), id)
	}
	if token := query.Get("nextToken"); token != "" {
		items = slices.DeleteFunc(items, func(item T) bool { return direction*cmp.Compare(place(item), token) <= 0 })
	}
	slices.SortFunc(items, func(a, b T) int { return direction * cmp.Compare(place(a), place(b)) })
	if limit = min(limit, largestPage); len(items) > limit {
		items = items[:limit]
		w.Header().Set("X-Next-Token", place(items[limit-1]))
	}
	return items, nil
}
