package supervisor

import (
	"github.com/hutch/hutch/runtime/session/internal/store"
	"github.com/hutch/hutch/runtime/session/internal/wire"
)

func (s *supervisor) setSecret(_ *client, box *sandbox, request wire.Request) (wire.Reply, error) {
	s.settingSecret.Lock()
	defer s.settingSecret.Unlock()
	for _, secret := range request.Secrets {
		if err := box.SetSecret(secret); err != nil {
			return wire.Reply{}, err
		}
	}
	return wire.Reply{}, s.life.update(func(r *store.Record) { r.Secrets = s.secrets.Export() })
}
