package envd

import (
	"strings"

	"github.com/hutch/hutch/runtime/session"
)

// withEntries ends the id of a watcher whose events are to have their entries, so that the server need not remember.
const withEntries = "-entries"

type watchRequest struct {
	pathRequest
	Recursive    bool `json:"recursive"`
	IncludeEntry bool `json:"includeEntry"`
	// A sandbox has no such mounts to allow.
	AllowNetworkMounts bool `json:"allowNetworkMounts"`
}

type fileEvent struct {
	Name  string     `json:"name"`
	Type  string     `json:"type"`
	Entry *entryInfo `json:"entry,omitempty"`
}

// A watchResponse has one of its fields.
type watchResponse struct {
	Start      *empty     `json:"start,omitempty"`
	Filesystem *fileEvent `json:"filesystem,omitempty"`
	KeepAlive  *empty     `json:"keepalive,omitempty"`
}

func eventOf(c call, event session.FileEvent, withEntry bool) *fileEvent {
	e := &fileEvent{Name: event.Name, Type: "EVENT_TYPE_" + strings.ToUpper(event.Type)}
	if withEntry && event.Type != "remove" && event.Type != "rename" {
		if found, err := describe(c, event.Path); err == nil {
			e.Entry = found.Entry
		}
	}
	return e
}

func watchDir(c call, request *watchRequest, out *stream[watchResponse]) error {
	name, err := c.resolve(request.Path)
	if err != nil {
		return err
	}
	ready := func() { out.begin(watchResponse{Start: &empty{}}, watchResponse{KeepAlive: &empty{}}) }
	return c.box.Session.Watch(c, name, request.Recursive, ready, func(event session.FileEvent) error {
		return out.send(watchResponse{Filesystem: eventOf(c, event, request.IncludeEntry)})
	})
}

type watcher struct {
	ID string `json:"watcherId"`
}

func createWatcher(c call, request *watchRequest) (w watcher, err error) {
	name, err := c.resolve(request.Path)
	if err != nil {
		return w, err
	}
	if w.ID, err = c.box.Session.StartWatcher(c, name, request.Recursive); request.IncludeEntry {
		w.ID += withEntries
	}
	return w, err
}

type eventList struct {
	Events []*fileEvent `json:"events,omitempty"`
}

func watcherEvents(c call, w *watcher) (list eventList, err error) {
	id, withEntry := strings.CutSuffix(w.ID, withEntries)
	events, err := c.box.Session.WatcherEvents(c, id)
	for _, event := range events {
		list.Events = append(list.Events, eventOf(c, event, withEntry))
	}
	return list, err
}

func removeWatcher(c call, w *watcher) (empty, error) {
	return empty{}, c.box.Session.StopWatcher(c, strings.TrimSuffix(w.ID, withEntries))
}
