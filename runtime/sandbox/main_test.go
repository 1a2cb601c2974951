package sandbox_test

import (
	"errors"
	"log"
	"os"
	"testing"

	"github.com/hutch/hutch/internal/testbed"
	"github.com/hutch/hutch/runtime/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	home, err := testbed.NewHome()
	if err == nil {
		err = errors.Join(home.ShareImages(), os.Setenv("HUTCH_HOME", home.Dir))
	}
	if err != nil {
		log.Fatal(err)
	}
	defer home.Remove() //nolint:errcheck // The tests have had their say.
	m.Run()
}
