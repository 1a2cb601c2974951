package instance

import (
	"testing"
)

func TestAccountsAreAddedOnlyWhereTheyLack(t *testing.T) {
	const root, user = "root:x:0:0", "user:x:1000:1000"
	for file, want := range map[string]string{
		"":                                    "root:x:0:0\nuser:x:1000:1000\n",
		"root:!:0:0:own\nuser:!:1000:5":       "root:!:0:0:own\nuser:!:1000:5\n",
		"root:x:0:0\nnode:x:1000:1000\nodd\n": "root:x:0:0\nuser:x:1000:1000\nnode:x:1000:1000\nodd\n",
		"root:x:0:0\nuser:x:500:500\n":        "root:x:0:0\nuser:x:1000:1000\n",
	} {
		if got := withAccounts(file, root, user); got != want {
			t.Errorf("%q became %q, want %q", file, got, want)
		}
	}
}
