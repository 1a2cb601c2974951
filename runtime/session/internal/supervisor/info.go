package supervisor

import (
	"maps"

	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) label(_ *client, request wire.Request) (wire.Reply, error) {
	return wire.Reply{}, s.life.update(func(r *store.Record) {
		labels := map[string]string{}
		maps.Copy(labels, r.Labels)
		maps.Copy(labels, request.Labels)
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
		r.Labels = labels
	})
}

func measure(_ *client, box *sandbox, _ wire.Request) (reply wire.Reply, err error) {
	reply.Usage.CPU, reply.Usage.MemoryBytes, reply.Usage.DiskBytes = box.Usage()
	return reply, nil
}
