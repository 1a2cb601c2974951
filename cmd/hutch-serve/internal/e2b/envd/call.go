package envd

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/fault"
	"github.com/hutch/hutch/cmd/hutch-serve/internal/e2b/sandboxes"
	"github.com/hutch/hutch/cmd/internal/joberror"
)

// A call is one request to a sandbox, by one of its accounts.
type call struct {
	context.Context
	box  *sandboxes.Sandbox
	user string
	home func() (string, error)
}

// newCall takes the account from the user name of basic authentication, where the SDKs put it.
func newCall(ctx context.Context, header http.Header) call {
	user, _, _ := (&http.Request{Header: header}).BasicAuth()
	return newCallBy(ctx, user)
}

func newCallBy(ctx context.Context, user string) call {
	box := sandboxes.From(ctx)
	c := call{Context: ctx, box: box, user: cmp.Or(user, box.User)}
	c.home = sync.OnceValues(func() (string, error) {
		if c.user == box.User {
			return box.Workdir, nil
		}
		home, err := box.Session.Home(ctx, c.user)
		if reason := joberror.Reason(err); reason == "bad_field" || reason == "policy" {
			return "", fault.New(http.StatusUnauthorized, "%v", err)
		}
		return home, err
	})
	return c
}

// resolve makes a path absolute, from the account's home. It refuses an account that the image lacks or the policy forbids.
func (c call) resolve(name string) (string, error) {
	home, err := c.home()
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = "." + name[1:]
	}
	if path.IsAbs(name) {
		return path.Clean(name), err
	}
	return path.Join(home, name), err
}

// resolveNamed keeps an unset variable from standing for the home.
func (c call) resolveNamed(name string) (string, error) {
	if name == "" {
		return "", fault.Invalid("the path is empty: name a file or folder")
	}
	return c.resolve(name)
}
